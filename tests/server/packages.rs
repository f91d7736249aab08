//! The module's packages.

use std::path::{Path, PathBuf};
use std::process::Command;

use testbed::cache::Cache;
use testbed::process::{Run, cargo, make};
use testbed::{packages, project_dir};

use crate::harness::{Build, Session};
use crate::packaged::assert_the_module_works;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const NOTICE: &str = include_str!("../../NOTICE");

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "runs no server")]
fn the_notice_names_each_crate_that_is_linked() {
    let mut tree = cargo();
    tree.args(["tree", "--locked", "--edges=normal", "--prefix=none", "--format={l}: {p}"]);
    let tree = tree.args(["--package=pg_amapi", "--package=pg_amapi_module"]).read().unwrap();
    let crates = tree.lines().filter_map(|line| line.split_once(": "));
    let others: Vec<_> = crates.filter(|(_, name)| !name.starts_with("pg_amapi")).collect();
    assert!(!others.is_empty());
    for (licence, name) in others {
        let is_named = NOTICE.contains(&format!(" {}", name.split(' ').next().unwrap()));
        assert!(is_named && licence.split(" OR ").any(|it| it == "MIT"), "{name}: {licence}");
    }
}

/// The files that the makefile's `target` makes.
fn package<const N: usize>(
    target: &str,
    prefix: &Path,
    dir: &Path,
    revision: &str,
) -> [PathBuf; N] {
    let mut make = make(&project_dir().join("crates/module"));
    make.args(["--silent", target]).env("PG_CONFIG", prefix.join("bin/pg_config"));
    make.env("CARGO_TARGET_DIR", testbed::target_dir())
        .env("PACKAGE_DIR", dir)
        .env("DEB_REVISION", revision)
        .env("RPM_RELEASE", revision);
    make.read().unwrap().lines().map(PathBuf::from).collect::<Vec<_>>().try_into().unwrap()
}

/// Takes the package out again, however the test ends.
struct Installed(String);

impl Drop for Installed {
    fn drop(&mut self) {
        packages::as_root().args(["dpkg", "--purge", &self.0]).read().unwrap();
    }
}

#[test]
#[ignore = "installs a package; the part `package` runs it"]
fn the_debian_package_installs_upgrades_and_goes() {
    let cache = Cache::open().unwrap();
    packages::require(&cache, &["dpkg-dev", "lintian", "postgresql"]).unwrap();
    let depends =
        Command::new("dpkg-query").args(["--show", "--showformat=${Version}", "postgresql"]).read();
    let major = depends.unwrap().split('+').next().unwrap().to_owned();
    packages::require(&cache, &[&format!("postgresql-server-dev-{major}")]).unwrap();
    let prefix = PathBuf::from(format!("/usr/lib/postgresql/{major}"));
    let control =
        PathBuf::from(format!("/usr/share/postgresql/{major}/extension/pg_amapi.control"));
    let installed = || [prefix.join("lib/pg_amapi.so").exists(), control.exists()];
    assert_eq!(
        installed(),
        [false; 2],
        "this machine's server has a pg_amapi that is not the test's"
    );

    let dir = tempfile::tempdir().unwrap();
    let [[archive, first], [_, second]] =
        ["1", "2"].map(|it| package("package", &prefix, &dir.path().join("a b"), it));
    let name = format!("postgresql-{major}-pg-amapi");
    assert!(
        first.file_name().unwrap().to_string_lossy().starts_with(&format!("{name}_{VERSION}-1_"))
    );
    assert_eq!(
        Command::new("lintian").arg("--fail-on=error,warning").arg(&second).read().unwrap(),
        ""
    );
    let listing = Command::new("tar").arg("-tf").arg(archive).read().unwrap();
    for file in [
        "lib/pg_amapi.so",
        "extension/pg_amapi.control",
        "extension/pg_amapi--1.3--1.4.sql",
        "NOTICE",
    ] {
        assert!(listing.contains(file), "{listing}");
    }

    let guard = Installed(name);
    let install =
        |file: &Path| packages::as_root().args(["dpkg", "--install"]).arg(file).read().unwrap();
    install(&first);
    let copyright = format!("/usr/share/doc/{}/copyright", guard.0);
    assert!(std::fs::read_to_string(copyright).unwrap().ends_with(NOTICE));
    let mut cluster = assert_the_module_works(&prefix);
    // The running server goes on with the old file.
    install(&second);
    for restart in [false, true] {
        if restart {
            cluster.stop();
            cluster.start().unwrap();
        }
        Session::new(&cluster)
            .expect("alter extension pg_amapi update; select active from pg_amapi_memory", "t");
    }
    Session::new(&cluster).run("drop extension pg_amapi");
    cluster.stop();
    drop(guard);
    assert_eq!(installed(), [false; 2]);
    cluster.settings.retain(|setting| !setting.contains("pg_amapi"));
    cluster.start().unwrap();
    Session::new(&cluster).expect("select count(*) from pgbench_accounts", "100000");
}

#[test]
#[ignore = "needs rpm's tools; the part `package` runs it"]
fn the_rpm_installs_verifies_upgrades_and_goes() {
    packages::require(&Cache::open().unwrap(), &["rpm"]).unwrap();
    let dir = tempfile::tempdir().unwrap();
    let [[first], [second]] =
        ["1", "2"].map(|it| package("rpm", &Build::Stock.prefix(), &dir.path().join("a b"), it));
    let root = dir.path().join("root");
    let rpm = |options: &[&str], last: &dyn AsRef<std::ffi::OsStr>| {
        packages::as_root().arg("rpm").arg("--root").arg(&root).args(options).arg(last).read()
    };
    let name = "pg_amapi_18";
    assert!(rpm(&["--checksig"], &first).unwrap().ends_with("digests OK"));
    let refusal = rpm(&["--install"], &first).unwrap_err().to_string();
    assert!(
        refusal.contains("postgresql18-server >= 18.0") && refusal.contains("libc.so.6"),
        "{refusal}"
    );

    rpm(&["--install", "--nodeps"], &first).unwrap();
    rpm(&["--upgrade", "--nodeps"], &second).unwrap();
    assert!(rpm(&["--query"], &name).unwrap().starts_with(&format!("{name}-{VERSION}-2.")));
    assert_eq!(rpm(&["--verify", "--nodeps"], &name).unwrap(), "");
    let licences = rpm(&["--query", "--licensefiles"], &name).unwrap();
    assert!(licences.contains("/LICENSE") && licences.contains("/NOTICE"), "{licences}");

    let prefix = root.join("usr/pgsql-18");
    let server = Build::Stock.start_with(|it| {
        testbed::process::copy_tree(&prefix, &it.dir().join("rpm")).unwrap();
        let copy = it.dir().join("rpm").display().to_string();
        it.set("dynamic_library_path", &format!("{copy}/lib"));
        it.set("extension_control_path", &format!("{copy}/share:$system"));
        it.set("shared_preload_libraries", "pg_amapi");
    });
    server.session().expect("create extension pg_amapi; select active from pg_amapi_memory", "t");
    crate::partition_scan::assert_it_works(&mut server.session());
    rpm(&["--erase"], &name).unwrap();
    let left =
        walkdir::WalkDir::new(prefix).into_iter().flatten().find(|it| it.file_type().is_file());
    packages::as_root().args(["rm", "-r"]).arg(root).read().unwrap();
    assert!(left.is_none(), "{left:?}");
}
