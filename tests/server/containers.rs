//! The images of `deploy` add a server or the module to their base, and leave the rest to that. None of them
//! gets a network.

use std::process::Command;

use testbed::cache::Cache;
use testbed::process::Run;

use crate::harness::within;

const ACTIVE: &str = "select feature from pg_amapi_features where active order by feature";

fn podman() -> Command {
    testbed::podman::podman(&Cache::open().unwrap()).unwrap()
}

/// Dropping it removes the container and its volumes.
struct Container(String);

impl Container {
    /// Waits until its server answers.
    fn start(image: &str) -> Self {
        let mut run = podman();
        run.args(["run", "--detach", "--network=none", "--pull=never"]);
        // podman's defaults are more than some hosts allow.
        run.args(["--ulimit=nofile=1024", "--ulimit=nproc=1024", image]);
        let container = Self(run.read().unwrap());
        within(120, || {
            let is_running = container.call(&["inspect", "--format={{.State.Running}}"]);
            assert_eq!(is_running, "true", "{}", container.log());
            container.ask("select 1") == "1"
        });
        container
    }

    fn call(&self, command: &[&str]) -> String {
        podman().args(command).arg(&self.0).read().unwrap()
    }

    fn log(&self) -> String {
        let output = podman().args(["logs", &self.0]).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    }

    /// The answer, or the error.
    fn ask(&self, sql: &str) -> String {
        let mut psql = podman();
        psql.args(["exec", &self.0, "psql", "-XAtq", "--username=postgres", "-c", sql]);
        psql.read().unwrap_or_else(|error| error.to_string())
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        let log = self.log();
        self.call(&["rm", "--force", "--volumes", "--time=0"]);
        testbed::faults::assert_none(&log);
    }
}

/// How a container of the image starts and stops, and where it keeps its cluster.
fn conventions(image: &str) -> serde_json::Value {
    let mut inspect = podman();
    let config = inspect.args(["image", "inspect", "--format={{json .Config}}", image]).read();
    let mut config: serde_json::Value = serde_json::from_str(&config.unwrap()).unwrap();
    let variables = config["Env"].as_array_mut().unwrap();
    variables.retain(|it| !it.as_str().unwrap().starts_with("PATH="));
    variables.sort_by_key(ToString::to_string);
    config
}

#[test]
#[ignore = "needs the images; the part `containers` runs it"]
fn the_patched_servers_image() {
    assert_eq!(conventions("localhost/server"), conventions("localhost/stand-in-18"));
    let server = Container::start("localhost/server");
    assert_eq!(
        server.ask(&format!("create extension pg_amapi; {ACTIVE}")),
        "bulk_locks\nfast_lookups\nfast_planning\nkeep_memory\nkey_ranges\nlazy_scans\nremember_sizes\nshare_routines"
    );
    assert!(server.ask("select setting from pg_config where name = 'CFLAGS'").ends_with("-O0"));
    let sql = "set default_toast_compression = lz4; set wal_compression = zstd;
               select xpath('/a/text()', '<a>b</a>'), current_setting('listen_addresses'), 'io_uring' = any (enumvals)
               from pg_settings where name = 'io_method'";
    assert_eq!(server.ask(sql), "{b}|*|t");

    // A cluster may have any extension that Debian's server comes with.
    let theirs =
        Container::start("localhost/stand-in").ask("select name from pg_available_extensions");
    assert!(theirs.contains("uuid-ossp"), "{theirs}");
    for name in theirs.lines() {
        assert_eq!(server.ask(&format!("create extension if not exists \"{name}\" cascade")), "");
    }
}

#[test]
#[ignore = "needs the images; the part `containers` runs it"]
fn the_modules_image() {
    assert_eq!(conventions("localhost/module"), conventions("localhost/stand-in"));
    let server = Container::start("localhost/module");
    assert_eq!(server.ask(&format!("create extension pg_amapi; {ACTIVE}")), "keep_memory");
    assert!(server.ask("select detail from pg_amapi_status").starts_with("all is well"));
    let scanning = server.ask(&format!("set pg_amapi.partition_scan = on; {ACTIVE}"));
    assert_eq!(scanning, "keep_memory\npartition_scan");
}
