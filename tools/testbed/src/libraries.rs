//! The optional libraries that every build has unless told otherwise, as a packaged server does.
//!
//! Without them a server cannot take over a package's configuration or read its data.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::cache::Cache;
use crate::packages;
use crate::process::Run;

struct Library {
    /// PostgreSQL's option, for configure and for meson.
    option: &'static str,
    /// That option's value, if it is not just on.
    value: Option<&'static str>,
    /// Its names for pkg-config, on Debian and on Red Hat.
    names: [&'static str; 3],
}

/// OpenSSL also brings pgcrypto.
const ALL: [Library; 4] = [
    Library {
        option: "ssl",
        value: Some("openssl"),
        names: ["openssl", "libssl-dev", "openssl-devel"],
    },
    Library { option: "lz4", value: None, names: ["liblz4", "liblz4-dev", "lz4-devel"] },
    Library { option: "zstd", value: None, names: ["libzstd", "libzstd-dev", "libzstd-devel"] },
    Library {
        option: "libxml",
        value: None,
        names: ["libxml-2.0", "libxml2-dev", "libxml2-devel"],
    },
];

impl Library {
    fn is_named_by(&self, flag: &str) -> bool {
        let name = flag.split('=').next().unwrap_or_default();
        let option = ["--with-", "--without-", "-D"].iter().find_map(|it| name.strip_prefix(it));
        option.is_some_and(|option| option == self.option || Some(option) == self.value)
    }

    fn on(&self, meson: bool) -> String {
        match (meson, self.value) {
            (true, value) => format!("-D{}={}", self.option, value.unwrap_or("enabled")),
            (false, Some(value)) => format!("--with-{}={value}", self.option),
            (false, None) => format!("--with-{}", self.option),
        }
    }

    fn off(&self, meson: bool) -> String {
        match (meson, self.value) {
            (true, value) => format!("-D{}={}", self.option, value.map_or("disabled", |_| "none")),
            (false, value) => format!("--without-{}", value.unwrap_or(self.option)),
        }
    }
}

/// The user's flags, after one for each library that they do not mention. That library must be there.
pub fn add_to(cache: &Cache, flags: &[String], meson: bool) -> Result<Vec<String>> {
    let wanted = || ALL.iter().filter(|it| !flags.iter().any(|flag| it.is_named_by(flag)));
    packages::require(cache, &wanted().map(|it| it.names[1]).collect::<Vec<_>>())?;
    for library @ Library { names: [pkg_config, debian, rpm], .. } in wanted() {
        let mut find = Command::new("pkg-config");
        find.envs(
            flags.iter().filter(|it| it.starts_with("PKG_")).flat_map(|it| it.split_once('=')),
        );
        ensure!(
            find.args(["--exists", pkg_config]).read().is_ok(),
            "pkg-config does not find {pkg_config}; install the package {debian} (Debian) or {rpm} \
             (Red Hat), or build without it by adding {}",
            library.off(meson)
        );
    }
    Ok(wanted().map(|it| it.on(meson)).chain(flags.iter().cloned()).collect())
}

#[test]
fn a_flag_that_names_a_library_replaces_its_default() {
    for library in &ALL {
        for flag in [true, false].map(|meson| [library.on(meson), library.off(meson)]).concat() {
            let named = ALL.iter().filter(|it| it.is_named_by(&flag)).map(|it| it.option);
            assert_eq!(named.collect::<Vec<_>>(), [library.option], "{flag}");
        }
    }
    assert!(!ALL.iter().any(|it| it.is_named_by("--with-libxslt") || it.is_named_by("CC=ssl")));
}
