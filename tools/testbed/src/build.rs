//! Building and installing PostgreSQL, stock and patched, in the cache.
//!
//! Each [`Recipe`] has a directory of its own:
//!
//! ```text
//! base/          the stock tree, built; it appears only when complete
//! work/          where every build runs, since a built tree knows its own path
//! work.series    the patches in work/; empty while work/ cannot be trusted
//! stock/, patched-KEY-KEY/   installs, which are relocatable and appear only when complete
//! ```

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Result, bail};

use crate::cache::{Cache, Key, discard, lock};
use crate::process::{Log, Run, copy_tree, make};
use crate::series::Selection;
use crate::source::Source;
use crate::{libraries, module, packages, project_dir};

/// Raise this when a change here makes builds in existing caches wrong.
const LAYOUT: &str = "1";
/// Where PostgreSQL's `make install` and meson put things under `DESTDIR` by default.
const DEFAULT_PREFIX: &str = "usr/local/pgsql";
/// Lets an install find its own libpq wherever it is moved.
pub const RELOCATABLE: &str = "rpathdir=$$ORIGIN/../lib";

const CONFIGURE_ENV: &[&str] = &[
    "CC",
    "CFLAGS",
    "CLANG",
    "COPT",
    "CPP",
    "CPPFLAGS",
    "CXX",
    "CXXFLAGS",
    "LDFLAGS",
    "LDFLAGS_EX",
    "LDFLAGS_SL",
    "LIBS",
    "LLVM_CONFIG",
    "PERL",
    "PKG_CONFIG_PATH",
    "PROFILE",
    "PYTHON",
];
const LIBRARY_FILES: &[&str] = &[
    ".cargo",
    "Cargo.lock",
    "Cargo.toml",
    "build.rs",
    "cbindgen.toml",
    "crates",
    "include",
    "pg-patch",
    "src",
];

/// A way to build PostgreSQL.
#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum System {
    /// configure and make, in the source tree
    #[default]
    Make,
    /// configure and make, in a directory of their own
    Vpath,
    /// meson and ninja
    Meson,
}

/// What to build PostgreSQL from, and how.
#[derive(Clone, Default, clap::Args)]
pub struct Recipe {
    /// Your own PostgreSQL 18 tarball or source tree, which is left untouched
    #[arg(long, value_name = "PATH")]
    pub source: Option<PathBuf>,
    /// The build system
    #[arg(long, value_enum, default_value_t)]
    pub system: System,
    /// Arguments for configure or `meson setup`, such as --enable-cassert or CC=clang
    #[arg(value_name = "CONFIGURE_FLAGS", allow_hyphen_values = true, trailing_var_arg = true)]
    pub flags: Vec<String>,
}

/// The builds of one recipe. Other runs wait while this exists.
pub struct Builder {
    recipe: Recipe,
    source: Source,
    dir: PathBuf,
    log: Log,
    _lock: File,
}

impl Builder {
    /// Gets the tools and the source.
    pub fn new(cache: &Cache, recipe: &Recipe) -> Result<Self> {
        for flag in &recipe.flags {
            let name = flag.split('=').next().unwrap_or_default();
            if name.starts_with('-') && (name.ends_with("prefix") || name.ends_with("dir")) {
                bail!(
                    "{name} is not supported: installs go to the cache, and can be copied anywhere from there"
                );
            }
        }
        packages::require(cache, packages::BUILD)?;
        if recipe.system == System::Meson {
            packages::require(cache, &["meson", "ninja-build"])?;
        }
        let flags = libraries::add_to(cache, &recipe.flags, recipe.system == System::Meson)?;
        let recipe = &Recipe { flags, ..recipe.clone() };
        let source = Source::get(cache, recipe.source.as_deref())?;

        let mut key = Key::default();
        key.add(LAYOUT).add(format!("{:?} {:?}", recipe.system, recipe.flags));
        key.add_env(CONFIGURE_ENV).add(compiler_version(recipe)?);
        source.add_to(&mut key)?;
        let name = key.name();
        let dir = cache.dir(&format!("builds/{name}"))?;
        let _lock = lock(&dir)?;
        let log = cache.log(&format!("build-{name}"))?;
        Ok(Self { recipe: recipe.clone(), source, dir, log, _lock })
    }

    /// The prefix of unpatched PostgreSQL.
    pub fn stock(&self) -> Result<PathBuf> {
        let prefix = self.dir.join("stock");
        if !prefix.exists() {
            self.work_tree(None)?;
            self.install(&prefix, false)?;
        }
        Ok(prefix)
    }

    /// The prefix of PostgreSQL with the whole series.
    pub fn patched(&self) -> Result<PathBuf> {
        self.with_patches(&Selection::default())
    }

    /// The prefix of PostgreSQL with some of the patches, and with the loadable module.
    pub fn with_patches(&self, selection: &Selection) -> Result<PathBuf> {
        let name = format!("{}-{}", current_install_name()?, series_key(Some(selection))?);
        let prefix = self.dir.join(name);
        if !prefix.exists() {
            self.work_tree(Some(selection))?;
            self.install(&prefix, true)?;
        }
        Ok(prefix)
    }

    /// Brings the work tree up to date with these patches or none, and returns its source directory.
    pub fn work_tree(&self, selection: Option<&Selection>) -> Result<PathBuf> {
        let key = series_key(selection)?;
        let stamp = self.dir.join("work.series");
        let reusable = fs::read_to_string(&stamp).is_ok_and(|series| series == key);
        fs::write(&stamp, "")?;
        if !reusable {
            self.start_over(selection)?;
        }
        self.compile(selection.is_some())?;
        fs::write(stamp, key)?;
        Ok(self.source_dir())
    }

    /// The unpatched source, once anything has been built. It must not be written to.
    pub fn stock_source(&self) -> PathBuf {
        self.dir.join("base/source")
    }

    fn source_dir(&self) -> PathBuf {
        self.dir.join("work/source")
    }

    fn build_dir(&self) -> PathBuf {
        match self.recipe.system {
            System::Make => self.source_dir(),
            System::Vpath | System::Meson => self.dir.join("work/build"),
        }
    }

    fn start_over(&self, selection: Option<&Selection>) -> Result<()> {
        let (base, work) = (self.dir.join("base"), self.dir.join("work"));
        discard(&work)?;
        if base.exists() {
            copy_tree(&base, &work)?;
        } else {
            fs::create_dir(&work)?;
            self.source.unpack(&self.source_dir(), &self.log)?;
            if let Some(selection) = selection {
                // Say so now, not after minutes of compiling.
                selection.apply().arg("--check").arg(self.source_dir()).read()?;
            }
            // Meson must see the patches before it is set up, so its base is not built.
            if self.recipe.system != System::Meson {
                fs::create_dir_all(self.build_dir())?;
                let mut configure = Command::new(self.source_dir().join("configure"));
                configure.current_dir(self.build_dir()).args(&self.recipe.flags);
                self.log.step("configuring PostgreSQL", &mut configure)?;
                self.compile(false)?;
            }
            let partial = self.dir.join("base.partial");
            discard(&partial)?;
            copy_tree(&work, &partial)?;
            fs::rename(partial, base)?;
        }
        if let Some(selection) = selection {
            self.log.step("applying the patches", selection.apply().arg(self.source_dir()))?;
        }
        if self.recipe.system == System::Meson {
            self.log.step("setting up meson", &mut self.meson_setup(selection.is_some()))?;
        }
        Ok(())
    }

    fn meson_setup(&self, patched: bool) -> Command {
        let mut meson = Command::new("meson");
        meson.arg("setup").arg(self.build_dir()).arg(self.source_dir());
        meson.args(["--libdir=lib", "-Drpath=false", "-Dc_link_args=-Wl,-rpath,$ORIGIN/../lib"]);
        for flag in &self.recipe.flags {
            // As with configure, NAME=VALUE sets a variable.
            match flag.split_once('=') {
                Some((name, value)) if !name.starts_with('-') => meson.env(name, value),
                _ => meson.arg(flag),
            };
        }
        if patched {
            meson.arg(format!("-Dpg_amapi_dir={}", project_dir().display()));
        }
        meson
    }

    /// make or ninja. All trees share the checkout's target directory, so bindgen is compiled once.
    fn build_tool(&self) -> Command {
        let mut tool = match self.recipe.system {
            System::Meson => Command::new("ninja"),
            System::Make | System::Vpath => {
                let mut make = make(&self.build_dir());
                make.arg(RELOCATABLE);
                make
            }
        };
        tool.current_dir(self.build_dir()).env("CARGO_TARGET_DIR", crate::target_dir());
        tool
    }

    fn compile(&self, patched: bool) -> Result<()> {
        let mut tool = self.build_tool();
        if self.recipe.system != System::Meson {
            tool.arg("world-bin").env("PG_AMAPI_DIR", project_dir());
        } else if patched {
            // The tree may last have been built from another checkout.
            let mut meson = Command::new("meson");
            meson.arg("configure").arg(self.build_dir());
            meson.arg(format!("-Dpg_amapi_dir={}", project_dir().display())).read()?;
        }
        // Time stamps cannot tell that rustc or RUSTFLAGS changed. cargo can, so have it asked.
        if let Ok(object) = File::open(self.build_dir().join("src/backend/pg_amapi.o")) {
            object.set_modified(UNIX_EPOCH + Duration::from_secs(1))?;
        }
        let what =
            if patched { "building the patched server" } else { "building stock PostgreSQL" };
        self.log.step(what, &mut tool)
    }

    fn install(&self, prefix: &Path, with_module: bool) -> Result<()> {
        let staging = self.dir.join("staging");
        discard(&staging)?;
        let mut tool = self.build_tool();
        tool.arg(if self.recipe.system == System::Meson { "install" } else { "install-world-bin" });
        self.log.step("installing", tool.env("DESTDIR", &staging))?;
        let installed = staging.join(DEFAULT_PREFIX);
        if with_module {
            self.log.step("installing the module", &mut module::install(&installed))?;
        }
        fs::rename(installed, prefix)?;
        discard(&staging)
    }
}

/// How the name of each patched install begins, if it was built from the checkout as that is now.
pub(crate) fn current_install_name() -> Result<String> {
    let mut key = Key::default();
    key.add_env(&["RUSTFLAGS"]).add(Command::new("rustc").arg("-V").read()?);
    for name in LIBRARY_FILES {
        key.add_files(&project_dir().join(name))?;
    }
    Ok(format!("patched-{}", key.name()))
}

fn series_key(selection: Option<&Selection>) -> Result<String> {
    let mut key = Key::default();
    for patch in selection.map(Selection::patches).transpose()?.unwrap_or_default() {
        key.add_files(&patch.path)?;
    }
    Ok(key.name())
}

fn compiler_version(recipe: &Recipe) -> Result<String> {
    let flag = recipe.flags.iter().rev().find_map(|flag| flag.strip_prefix("CC="));
    let compiler = flag.map(str::to_owned).or(std::env::var("CC").ok()).unwrap_or("cc".into());
    let mut words = compiler.split_whitespace();
    Command::new(words.next().unwrap_or("cc")).args(words).arg("--version").read()
}
