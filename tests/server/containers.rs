//! The images of `deploy` follow the official image's conventions. None of them gets a network.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use testbed::cache::Cache;
use testbed::process::Run;

use crate::harness::within;

const PASSWORD: &str = "it's a $ecret";
/// Each adds a row to `log`. None is executable, so the shell scripts run in the entrypoint's own shell.
const SCRIPTS: [(&str, &str); 7] = [
    (
        "1.sql",
        "create extension pg_amapi; create table log (step text); insert into log values ('sql')",
    ),
    ("2.sh", r#"psql -U "$POSTGRES_USER" -d "$POSTGRES_DB" -c "insert into log values ('sh')""#),
    ("3.sh", r#""${psql[@]}" -c "insert into log values ('unset$NOT_SET')""#),
    ("4.sh", "\"${psql[@]}\" <<END\ninsert into log values ('here');\nEND\n"),
    (
        "5.sh",
        "docker_temp_server_stop; docker_temp_server_start; file_env STEP functions
         docker_process_sql <<<\"insert into log values ('$STEP')\"",
    ),
    ("6.sql", "insert into log values ('xz')"),
    ("7.sql", "insert into log values ('zstd')"),
];
const LOG: &str = "sql\nsh\nunset\nhere\nfunctions\nxz\nzstd";

fn podman() -> Command {
    testbed::podman::podman(&Cache::open().unwrap()).unwrap()
}

/// Dropping it removes the container and its volumes.
struct Container(String);

impl Container {
    fn start(image: &str, options: &[&str], command: &[&str]) -> Self {
        let mut run = podman();
        run.args(["run", "--detach", "--network=none", "--pull=never"]);
        // podman's defaults are more than some hosts allow.
        run.args(["--ulimit=nofile=1024", "--ulimit=nproc=1024"]);
        Self(run.args(options).arg(image).args(command).read().unwrap())
    }

    fn call(&self, command: &[&str]) -> String {
        podman().args(command).arg(&self.0).read().unwrap()
    }

    fn log(&self) -> String {
        let output = podman().args(["logs", &self.0]).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    }

    /// The answer over TCP, or the error.
    fn ask(&self, password: &str, sql: &str) -> String {
        let mut psql = podman();
        psql.args(["exec", "--env", &format!("PGPASSWORD={password}"), &self.0]);
        psql.args([
            "psql",
            "-XAt",
            "--host=127.0.0.1",
            "--username=ann",
            "--dbname=a \"shop\"",
            "-c",
            sql,
        ]);
        psql.read().unwrap_or_else(|error| error.to_string())
    }

    fn wait_until_ready(&self) {
        within(120, || {
            assert_eq!(
                self.call(&["inspect", "--format={{.State.Running}}"]),
                "true",
                "{}",
                self.log()
            );
            self.ask(PASSWORD, "select 1") == "1"
        });
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        let log = self.log();
        self.call(&["rm", "--force", "--volumes", "--time=0"]);
        testbed::faults::assert_none(&log);
    }
}

fn mount(from: &Path, to: &str) -> String {
    format!("--volume={}:{to}:ro", from.display())
}

/// Returns the running container.
fn assert_conventions(image: &str, dir: &Path) -> Container {
    let refused = Container::start(image, &[], &[]);
    assert_eq!(refused.call(&["wait"]), "1");
    assert!(refused.log().contains("set POSTGRES_PASSWORD"), "{}", refused.log());

    fs::set_permissions(dir, fs::Permissions::from_mode(0o755)).unwrap();
    SCRIPTS.iter().for_each(|(name, text)| fs::write(dir.join(name), text).unwrap());
    Command::new("xz").arg(dir.join("6.sql")).read().unwrap();
    Command::new("zstd").arg("--rm").arg(dir.join("7.sql")).read().unwrap();
    fs::write(dir.join("password"), PASSWORD).unwrap();
    let options = [
        "--env=POSTGRES_USER=ann",
        "--env=POSTGRES_DB=a \"shop\"",
        "--env=POSTGRES_PASSWORD_FILE=/docker-entrypoint-initdb.d/password",
        "--env=POSTGRES_INITDB_ARGS=--auth-host=scram-sha-256 --encoding 'LATIN1' --no-locale",
        "--env=PGDATA=/srv/my data",
        &mount(dir, "/docker-entrypoint-initdb.d"),
    ];
    // As under Kubernetes' runAsUser. Unlike docker, podman would add the user to /etc/passwd.
    let nameless = ["--user=12345:12345", "--passwd=false", "--env=PGDATA=/tmp/data"];
    let server = Container::start(image, &[&options[..], &nameless].concat(), &[]);
    server.wait_until_ready();
    assert_eq!(server.ask(PASSWORD, "table log"), LOG);
    let entry = podman().args(["exec", &server.0, "getent", "passwd", "12345"]).read();
    assert!(entry.is_err(), "{entry:?}");

    let server = Container::start(image, &options, &["-c", "work_mem=7MB"]);
    server.wait_until_ready();
    assert!(server.ask("wrong", "select 1").contains("password authentication failed"));
    let settings = "show data_directory; show server_encoding; show work_mem";
    assert_eq!(server.ask(PASSWORD, settings), "/srv/my data\nLATIN1\n7MB");

    // A client that stays must not hold the stop up.
    podman()
        .args([
            "exec",
            "--detach",
            &server.0,
            "psql",
            "-Uann",
            "-dpostgres",
            "-cselect pg_sleep(999)",
        ])
        .read()
        .unwrap();
    let sleepers = "select count(*) from pg_stat_activity where wait_event = 'PgSleep'";
    within(60, || server.ask(PASSWORD, sleepers) == "1");
    server.call(&["stop", "--time=60"]);
    assert_eq!(server.call(&["inspect", "--format={{.State.ExitCode}}"]), "0");
    server.call(&["start"]);
    server.wait_until_ready();
    assert!(!server.log().contains("automatic recovery"), "{}", server.log());
    assert_eq!(server.ask(PASSWORD, "table log"), LOG);
    server
}

const ACTIVE: &str = "select feature from pg_amapi_features where active order by feature";

#[test]
#[ignore = "needs the images; the part `containers` runs it"]
fn the_patched_servers_image() {
    let dir = tempfile::tempdir().unwrap();
    let server = assert_conventions("localhost/server", dir.path());
    assert_eq!(
        server.ask(PASSWORD, ACTIVE),
        "fast_lookups\nfast_planning\nkeep_memory\nkey_ranges\nlazy_scans\nremember_sizes\nshare_routines"
    );
    assert!(
        server
            .ask(PASSWORD, "select setting from pg_config where name = 'CFLAGS'")
            .ends_with("-O0")
    );
    let sql = "set default_toast_compression = lz4; set wal_compression = zstd; create extension pgcrypto;
               select xpath('/a/text()', '<a>b</a>'), length(digest('', 'sha256')), current_setting('listen_addresses')";
    assert!(server.ask(PASSWORD, sql).ends_with("{b}|32|*"));

    // A cluster in the place that older images used must not be passed over for an empty one.
    fs::write(dir.path().join("PG_VERSION"), "17\n").unwrap();
    let options = ["--env=POSTGRES_PASSWORD=x", &mount(dir.path(), "/var/lib/postgresql/data")];
    let refused = Container::start("localhost/server", &options, &[]);
    assert_eq!(refused.call(&["wait"]), "1");
    assert!(refused.log().contains("/var/lib/postgresql/data has a cluster"), "{}", refused.log());
}

#[test]
#[ignore = "needs the images; the part `containers` runs it"]
fn the_modules_image() {
    let dir = tempfile::tempdir().unwrap();
    let server = assert_conventions("localhost/module", dir.path());
    assert_eq!(server.ask(PASSWORD, ACTIVE), "keep_memory");
    assert!(server.ask(PASSWORD, "select detail from pg_amapi_status").starts_with("all is well"));
}
