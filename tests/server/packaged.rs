//! The module in servers that nobody here built, and its packages.

use std::path::{Path, PathBuf};
use std::process::Command;

use testbed::cache::Cache;
use testbed::cluster::Cluster;
use testbed::process::{Run, make};
use testbed::{module, packages, project_dir};

use crate::harness::{Session, given, preload};

const VERSION: &str = env!("CARGO_PKG_VERSION");

fn assert_the_module_works(prefix: &Path) -> Cluster {
    let mut cluster = Cluster::new(prefix).unwrap();
    preload(&mut cluster);
    cluster.start().unwrap();
    crate::keep::release::assert_keeps_and_releases(&cluster);
    crate::module::monitor::assert_it_can_be_watched(&cluster);
    let db = &mut Session::new(&cluster);
    db.expect("select feature from pg_amapi_features where active", "keep_memory");
    assert!(db.ask("set pg_amapi.keep_memroy = 0").starts_with("42602"));
    cluster
}

#[test]
#[ignore = "needs conda-forge's packages; the part `conda` runs it"]
fn conda_forges_15_to_18_take_the_module() {
    let prefixes = [15, 16, 17, 18].map(|major| given(&format!("TEST_CONDA_{major}")));
    prefixes.iter().for_each(|prefix| drop(module::install(prefix).read().unwrap()));
    for pair in prefixes.chunks(2) {
        std::thread::scope(|scope| {
            pair.iter()
                .for_each(|prefix| drop(scope.spawn(|| drop(assert_the_module_works(prefix)))));
        });
    }
}

/// The archive and the Debian package.
fn package(prefix: &Path, dir: &Path, revision: &str) -> [PathBuf; 2] {
    let mut make = make(&project_dir().join("crates/module"));
    make.args(["--silent", "package"]).env("PG_CONFIG", prefix.join("bin/pg_config"));
    make.env("CARGO_TARGET_DIR", testbed::target_dir())
        .env("PACKAGE_DIR", dir)
        .env("DEB_REVISION", revision);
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
        ["1", "2"].map(|it| package(&prefix, &dir.path().join("a b"), it));
    let name = format!("postgresql-{major}-pg-amapi");
    assert!(
        first.file_name().unwrap().to_string_lossy().starts_with(&format!("{name}_{VERSION}-1_"))
    );
    assert_eq!(
        Command::new("lintian").arg("--fail-on=error,warning").arg(&second).read().unwrap(),
        ""
    );
    let listing = Command::new("tar").arg("-tf").arg(archive).read().unwrap();
    for file in
        ["lib/pg_amapi.so", "extension/pg_amapi.control", "extension/pg_amapi--1.0--1.1.sql"]
    {
        assert!(listing.contains(file), "{listing}");
    }

    let guard = Installed(name);
    let install =
        |file: &Path| packages::as_root().args(["dpkg", "--install"]).arg(file).read().unwrap();
    install(&first);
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
