//! Tells PostgreSQL's build flags from mistakes, which would otherwise start a whole build.

use anyhow::{Result, bail};
use testbed::build::{Recipe, System};

const CONFIGURE: [&str; 14] = [
    "--build",
    "--cache-file",
    "--config-cache",
    "--disable-",
    "--enable-",
    "--host",
    "--no-",
    "--program-",
    "--quiet",
    "--silent",
    "--target",
    "--with-",
    "--without-",
    "-C",
];
const MESON: [&str; 16] = [
    "--auto-features",
    "--backend",
    "--buildtype",
    "--cmake-",
    "--cross-file",
    "--debug",
    "--default-",
    "--native-file",
    "--optimization",
    "--pkg-config-",
    "--strip",
    "--unity",
    "--warnlevel",
    "--werror",
    "--wrap-mode",
    "-D",
];

/// Checks the flags that follow the options of `command`.
pub fn check(recipe: &Recipe, command: &clap::Command) -> Result<()> {
    let options: Vec<_> = command.get_arguments().filter_map(clap::Arg::get_long).collect();
    let known = if recipe.system == System::Meson { &MESON[..] } else { &CONFIGURE };
    let mut may_be_a_value = false;
    for flag in &recipe.flags {
        let (name, has_value) =
            flag.split_once('=').map_or((&**flag, false), |(name, _)| (name, true));
        let bare = name.trim_start_matches('-');
        // The builder has its own words for a directory.
        let is_flag = known.iter().any(|start| name.starts_with(start))
            || name == "-q"
            || name.starts_with('-') && (name.ends_with("prefix") || name.ends_with("dir"));
        let is_variable = !name.starts_with(char::is_lowercase)
            || name.contains("_cv_")
            || name.starts_with("with_");
        if name.starts_with('-') && options.contains(&bare) {
            bail!(
                "{name} must come before {}, where PostgreSQL's build flags begin",
                recipe.flags[0]
            );
        } else if name.starts_with('-') && !is_flag {
            let likeness = |option: &str| strsim::jaro(bare, option);
            let nearest = options.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
            match nearest.filter(|option| likeness(option) > 0.7) {
                Some(option) => bail!("there is no option {name}; did you mean --{option}?"),
                None => bail!(
                    "{name} is neither an option nor one of PostgreSQL's build flags; see --help"
                ),
            }
        } else if !name.starts_with('-') && has_value && !is_variable {
            bail!(
                "{flag} is not a build flag; for a server setting, use `cargo xtask bench --set {flag}`"
            );
        } else if !name.starts_with('-') && !has_value && !may_be_a_value {
            bail!("{flag} is neither an option nor one of PostgreSQL's build flags; see --help");
        }
        may_be_a_value = name.starts_with('-') && !has_value && !name.starts_with("--enable-");
    }
    Ok(())
}
