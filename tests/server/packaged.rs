//! The module in servers that nobody here built, and their data in ours.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use testbed::cluster::Cluster;
use testbed::module;
use testbed::process::Run;
use testbed::user::hand_over;

use crate::harness::{Build, Session, given, preload};

pub fn assert_the_module_works(prefix: &Path) -> Cluster {
    crate::keep_memory::handler::assert_it_never_allocates_while_it_waits(prefix);
    let mut cluster = Cluster::new(prefix).unwrap();
    preload(&mut cluster);
    cluster.start().unwrap();
    crate::keep_memory::release::assert_keeps_and_releases(&cluster);
    crate::module::monitor::assert_it_can_be_watched(&cluster);
    let db = &mut Session::new(&cluster);
    db.expect("select feature from pg_amapi_features where active", "keep_memory");
    crate::partition_scan::assert_it_works(db);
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

#[test]
#[ignore = "needs conda-forge's packages; the part `conda` runs it"]
fn the_oldest_minor_releases_take_the_module_that_was_built_for_the_newest() {
    for major in 15..=18 {
        let [newest, oldest] = ["CONDA", "OLDEST"].map(|it| given(&format!("TEST_{it}_{major}")));
        let staging = tempfile::tempdir().unwrap();
        module::install(&newest).env("DESTDIR", staging.path()).read().unwrap();
        let built = staging.path().join(newest.strip_prefix("/").unwrap());
        Command::new("cp").arg("-RT").arg(built).arg(&oldest).read().unwrap();
        assert_the_module_works(&oldest);
    }
}

#[test]
#[ignore = "needs conda-forge's packages; the part `conda` runs it"]
fn our_builds_take_over_a_packaged_servers_cluster() {
    let mut cluster = Cluster::new(&given("TEST_CONDA_18")).unwrap();
    let data = cluster.dir().join("data");
    let mut openssl = Command::new("openssl");
    openssl.current_dir(&data).args(["req", "-x509", "-nodes", "-subj", "/CN=localhost"]);
    openssl
        .args(["-newkey", "rsa:2048", "-keyout", "server.key", "-out", "server.crt"])
        .read()
        .unwrap();
    fs::set_permissions(data.join("server.key"), fs::Permissions::from_mode(0o600)).unwrap();
    hand_over(cluster.dir()).unwrap();
    let settings = "ssl = on\ndefault_toast_compression = lz4\nwal_compression = zstd\n";
    fs::write(data.join("postgresql.auto.conf"), settings).unwrap();
    cluster.start().unwrap();
    Session::new(&cluster).run(
        "create extension pgcrypto;
         create table t as select repeat('lz4', 9999) long, pgp_sym_encrypt('secret', 'key') sealed, '<a>b</a>'::xml doc",
    );

    for build in Build::BOTH {
        // The next server must replay WAL that zstd has compressed.
        Session::new(&cluster).run("checkpoint; update t set doc = doc");
        cluster.crash();
        cluster.prefix = build.prefix();
        // SSL needs TCP. The port is also the socket's name, so the address is what differs from run to run.
        let [.., a, b] = std::process::id().to_be_bytes();
        let address = format!("127.1.{a}.{}", b | 1);
        cluster.set("listen_addresses", &address);
        fs::write(
            data.join("pg_hba.conf"),
            "local all all trust\nhostssl all all 127.0.0.0/8 trust\n",
        )
        .unwrap();
        cluster.start().unwrap();
        let sql = "select ssl, pg_column_compression(long), length(long), pgp_sym_decrypt(sealed, 'key'), xpath('/a/text()', doc)
                   from t, pg_stat_ssl where pid = pg_backend_pid()";
        let mut psql = cluster.client("psql");
        psql.args(["-XAt", "--host", &address, "--command", sql]);
        assert_eq!(psql.read().unwrap(), "t|lz4|29997|secret|{b}");
    }
}
