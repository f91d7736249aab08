//! Servers and sessions that panic on anything unexpected.

use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use postgres::{Client, NoTls, SimpleQueryMessage};
use testbed::build::{Builder, Recipe};
use testbed::cache::Cache;
use testbed::cluster::Cluster;
use testbed::faults::VALGRIND_ERROR;
use testbed::process::Run;
use testbed::user::hand_over;
use testbed::{c_module, kernel};

/// The test modules, compiled once against stock's headers.
static MODULES: LazyLock<[(&str, Vec<u8>); 10]> = LazyLock::new(|| {
    [
        "conformance",
        "extension",
        "locks",
        "neighbour",
        "observer",
        "pause",
        "rude",
        "stress",
        "table_am",
        "wrapper",
    ]
    .map(|name| {
        (name, c_module::compile(&Build::Stock.prefix(), &format!("tests/c/{name}.c")).unwrap())
    })
});

/// What the log says of a crash, for a test that causes one.
pub const CRASH: [&str; 3] = [
    "was terminated by signal",
    "terminating any other active server processes",
    "pg_amapi panicked",
];

/// The default builds, for a plain `cargo test`.
static DEFAULTS: LazyLock<[(&str, PathBuf); 3]> = LazyLock::new(|| {
    let builder = Builder::new(&Cache::open().unwrap(), &Recipe::default()).unwrap();
    [
        ("TEST_STOCK", builder.stock().unwrap()),
        ("TEST_PATCHED", builder.patched().unwrap()),
        ("TEST_SOURCE", builder.stock_source()),
    ]
});

/// A path that `cargo xtask test` passes in the environment.
pub fn given(name: &str) -> PathBuf {
    let default = || Some(DEFAULTS.iter().find(|(known, _)| *known == name)?.1.clone());
    let path = std::env::var_os(name).map(PathBuf::from).or_else(default);
    path.unwrap_or_else(|| panic!("{name} is not set; run `cargo xtask test`"))
}

/// The seed of the random tests: `TEST_SEED`, or 1.
pub fn seed() -> u64 {
    let seed = std::env::var("TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    println!("TEST_SEED={seed}");
    seed
}

/// How many steps a random test takes: `quick`, times any `TEST_SCALE`.
pub fn scale(quick: usize) -> usize {
    quick * std::env::var("TEST_SCALE").map_or(1, |scale| scale.parse().unwrap())
}

/// Whether the patched server has this patch.
pub fn has_patch(name: &str) -> bool {
    std::env::var("TEST_PATCHES").map_or(true, |names| names.split(',').any(|it| it == name))
}

/// The row of an unhindered `keep_memory` in `pg_amapi_features`. Valgrind has its own malloc.
pub const KEEPING: &str = if cfg!(feature = "test-valgrind") {
    "f|malloc does not use the data segment, as with glibc.malloc.hugetlb=2"
} else {
    "t|NULL"
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Build {
    Stock,
    Patched,
}

impl Build {
    pub const BOTH: [Self; 2] = [Self::Stock, Self::Patched];

    pub fn prefix(self) -> PathBuf {
        given(if self == Self::Stock { "TEST_STOCK" } else { "TEST_PATCHED" })
    }

    /// A running server with `tests/c/functions.sql` loaded.
    pub fn start(self) -> Server {
        self.start_with(|_| {})
    }

    pub fn start_with(self, configure: impl FnOnce(&mut Cluster)) -> Server {
        let mut cluster = Cluster::new(&self.prefix()).unwrap();
        for (name, library) in &*MODULES {
            cluster.write(&format!("{name}.so"), library).unwrap();
        }
        cluster.settings.push(format!("dynamic_library_path={}:$libdir", cluster.dir().display()));
        // A page that is being written cannot be pruned, so two stock servers would come to differ in their counts.
        let no_writes = ["checkpoint_timeout=1d", "max_wal_size=16GB", "bgwriter_lru_maxpages=0"];
        cluster.settings.extend(no_writes.map(String::from));
        configure(&mut cluster);
        let mut server = Server { build: self, cluster };
        if cfg!(feature = "test-valgrind") && server.has_our_code() {
            let postgres = given("TEST_SOURCE").join("src/tools/valgrind.supp");
            let ours = server.write("valgrind.supp", include_bytes!("valgrind.supp")).unwrap();
            server.wrapper = vec![
                "valgrind".into(),
                "--quiet".into(),
                // Neither hides an error. Each process would count leaks that are never shown, and translate much code twice.
                "--leak-check=no".into(),
                "--vex-guest-chase=no".into(),
                format!("--suppressions={}", postgres.display()),
                format!("--suppressions={}", ours.display()),
                format!("--error-markers={VALGRIND_ERROR}"),
            ];
        }
        server.start().unwrap();
        server.session().run(include_str!("../c/functions.sql"));
        server
    }
}

/// Stock, which finds the module in the patched server's install.
pub fn stock_with_module(configure: impl FnOnce(&mut Cluster)) -> Server {
    let prefix = Build::Patched.prefix();
    Build::Stock.start_with(|it| {
        std::fs::copy(prefix.join("lib/pg_amapi.so"), it.dir().join("pg_amapi.so")).unwrap();
        it.settings
            .push(format!("extension_control_path=$system:{}", prefix.join("share").display()));
        configure(it);
    })
}

/// A server that nobody here has built, into whose install the module has been put.
pub fn packaged(prefix: &Path, configure: impl FnOnce(&mut Cluster)) -> Server {
    let mut cluster = Cluster::new(prefix).unwrap();
    configure(&mut cluster);
    cluster.start().unwrap();
    Server { build: Build::Stock, cluster }
}

/// A running standby with these settings.
pub fn standby_of(primary: &Server, settings: &[&str]) -> Cluster {
    let mut standby = Cluster::new(&primary.prefix).unwrap();
    std::fs::remove_dir_all(standby.dir().join("data")).unwrap();
    let mut backup = primary.client("pg_basebackup");
    backup.args(["--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--pgdata"]);
    backup.arg(standby.dir().join("data")).read().unwrap();
    hand_over(standby.dir()).unwrap();
    standby.settings.clone_from(&primary.settings);
    standby.settings.extend(settings.iter().map(|&it| it.into()));
    standby.start().unwrap();
    standby
}

/// Has the dynamic linker load one of `tests/c` into a server, in front of the C library.
pub fn interpose(cluster: &mut Cluster, name: &str) {
    let library = c_module::compile(&cluster.prefix, &format!("tests/c/{name}.c")).unwrap();
    let path = cluster.write(&format!("{name}.so"), library).unwrap();
    cluster.env.push(("LD_PRELOAD".into(), path.display().to_string()));
}

/// Has a server preload the module.
pub fn preload(cluster: &mut Cluster) {
    cluster.settings.push("shared_preload_libraries=pg_amapi".into());
}

/// Runs `test` on stock, which proves its expectations right, and then on the patched server.
pub fn on_both(test: impl Fn(&Server, &mut Session)) {
    for build in Build::BOTH {
        println!("on {build:?}");
        let server = build.start();
        test(&server, &mut server.session());
    }
}

pub struct Server {
    pub build: Build,
    cluster: Cluster,
}

impl Server {
    pub fn session(&self) -> Session {
        Session::new(&self.cluster)
    }

    /// What psql prints for a script of `tests/cases`, or else the error that stops it.
    pub fn run_case(&self, name: &str) -> Result<String, String> {
        let mut psql = self.client("psql");
        psql.args(["-XAtq", "--set=ON_ERROR_STOP=1", "--file"]);
        psql.arg(testbed::project_dir().join(format!("tests/cases/{name}.sql")));
        psql.read().map_err(|error| error.to_string())
    }

    /// Runs `sql` in `db` until it ends or waits for a lock, and then `meanwhile`. Gives the answer, and
    /// whether it had to wait.
    pub fn beside(&self, db: &mut Session, sql: &str, meanwhile: impl FnOnce()) -> (String, bool) {
        let (mut watcher, pid) = (self.session(), db.pid);
        std::thread::scope(|scope| {
            let running = scope.spawn(|| db.ask(sql));
            within(120, || running.is_finished() || watcher.sees_waiting(pid));
            let waits = !running.is_finished();
            meanwhile();
            (running.join().unwrap(), waits)
        })
    }

    /// Whether it is patched or has the module.
    pub fn has_our_code(&self) -> bool {
        self.build == Build::Patched || self.dir().join("pg_amapi.so").exists()
    }

    /// The one of two values that goes with this build.
    pub fn pick<T>(&self, stock: T, patched: T) -> T {
        if self.build == Build::Stock { stock } else { patched }
    }
}

impl Deref for Server {
    type Target = Cluster;
    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}

impl DerefMut for Server {
    fn deref_mut(&mut self) -> &mut Cluster {
        &mut self.cluster
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.cluster.log().unwrap();
            let last: Vec<_> = log.lines().rev().take(20).collect();
            last.iter().rev().for_each(|line| println!("{line}"));
        }
    }
}

pub struct Session {
    pub client: Client,
    pub pid: u32,
    /// The messages of the notices and warnings that it has been sent.
    pub notices: Receiver<String>,
}

impl Session {
    pub fn new(cluster: &Cluster) -> Self {
        Self::in_database(cluster, "postgres")
    }

    pub fn in_database(cluster: &Cluster, name: &str) -> Self {
        let (sender, notices) = channel();
        let mut config = cluster.config();
        config
            .dbname(name)
            .notice_callback(move |notice| drop(sender.send(notice.message().to_owned())));
        let mut session = Self { client: config.connect(NoTls).unwrap(), pid: 0, notices };
        session.pid = session.number("select pg_backend_pid()") as u32;
        session
    }

    /// The rows as psql's unaligned output, with `NULL` for nulls, or else `SQLSTATE: message`.
    pub fn ask(&mut self, sql: &str) -> String {
        let messages = match self.client.simple_query(sql) {
            Ok(messages) => messages,
            Err(error) => {
                let describe = |error: &postgres::error::DbError| {
                    format!("{}: {}", error.code().code(), error.message())
                };
                return error.as_db_error().map_or("connection lost".into(), describe);
            }
        };
        let rows = messages.iter().filter_map(|message| match message {
            SimpleQueryMessage::Row(row) => Some(
                (0..row.len()).map(|i| row.get(i).unwrap_or("NULL")).collect::<Vec<_>>().join("|"),
            ),
            _ => None,
        });
        rows.collect::<Vec<_>>().join("\n")
    }

    #[track_caller]
    pub fn run(&mut self, sql: &str) {
        if let Err(error) = self.client.batch_execute(sql) {
            panic!("{sql}: {error:?}");
        }
    }

    #[track_caller]
    pub fn expect(&mut self, sql: &str, expected: &str) {
        assert_eq!(self.ask(sql), expected, "{sql}");
    }

    #[track_caller]
    pub fn number(&mut self, sql: &str) -> u64 {
        let answer = self.ask(sql);
        answer.parse().unwrap_or_else(|_| panic!("{sql}: {answer}"))
    }

    /// A row of `pg_amapi_stats`.
    #[track_caller]
    pub fn counter(&mut self, name: &str) -> u64 {
        self.number(&format!("select value from pg_amapi_stats where name = '{name}'"))
    }

    /// How much `sql` adds to each of these counters.
    #[track_caller]
    pub fn counted<const N: usize>(&mut self, names: [&str; N], sql: &str) -> [u64; N] {
        let before = names.map(|name| self.counter(name));
        self.run(sql);
        std::array::from_fn(|index| self.counter(names[index]) - before[index])
    }

    /// The rows of `counters`, each a name and a value, that `action` raises, as `name=amount`.
    pub fn raised(&mut self, counters: &str, action: impl FnOnce(&mut Self)) -> String {
        let before = self.ask(counters);
        action(self);
        let after = self.ask(counters);
        let value = |row: &str| {
            row.split_once('|').map(|(name, n)| (name.to_owned(), n.parse::<u64>().unwrap()))
        };
        let pairs = before.lines().flat_map(value).zip(after.lines().flat_map(value));
        let changes = pairs.filter(|(old, new)| old != new);
        changes
            .map(|(old, new)| format!("{}={}", old.0, new.1 - old.1))
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// Whether the backend `pid` is waiting for a lock.
    pub fn sees_waiting(&mut self, pid: u32) -> bool {
        self.number(&format!("select count(*) from pg_locks where pid = {pid} and not granted")) > 0
    }

    /// Sets what `moody_handler` does.
    pub fn mood(&mut self, mode: &str, argument: &str) {
        self.run(&format!("set test.mode = '{mode}'; set test.argument = '{argument}'"));
    }

    pub fn private_kb(&self) -> u64 {
        kernel::private_kb(self.pid).unwrap()
    }

    pub fn faults(&self) -> u64 {
        kernel::faults(self.pid).unwrap()
    }

    /// Page faults for each run of `sql`, once it has warmed up.
    pub fn steady_faults(&mut self, sql: &str, runs: u32) -> f64 {
        (0..12).for_each(|_| self.run(sql));
        let before = self.faults();
        (0..runs).for_each(|_| self.run(sql));
        (self.faults() - before) as f64 / f64::from(runs)
    }
}

/// Polls until `condition` holds, and fails after `seconds`.
#[track_caller]
pub fn within(seconds: u64, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(seconds), "not so after {seconds} s");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Runs `sql` until it is at the injection point `pg-amapi-POINT`, and `meanwhile` while it waits there.
/// Gives its answer.
pub fn while_paused(
    server: &Server,
    db: &mut Session,
    point: &str,
    sql: &str,
    meanwhile: impl FnOnce(),
) -> String {
    while_paused_in(server, db, point, |db| db.ask(sql), meanwhile)
}

/// The same for whatever `ask` does.
pub fn while_paused_in(
    server: &Server,
    db: &mut Session,
    point: &str,
    ask: impl FnOnce(&mut Session) -> String + Send,
    meanwhile: impl FnOnce(),
) -> String {
    let (mut watcher, pid) = (server.session(), db.pid);
    // The server looks for a point's library only in its own directory.
    let library =
        "../".repeat(server.prefix.components().count()) + &server.dir().to_string_lossy();
    db.run(&format!("select pause_at('pg-amapi-{point}', '{library}/pause')"));
    watcher.run("select pg_advisory_lock(1)");
    std::thread::scope(|scope| {
        let answer = scope.spawn(|| ask(db));
        // A failure must end this session, or the other would wait for good.
        let mut watcher = watcher;
        within(120, || answer.is_finished() || watcher.sees_waiting(pid));
        assert!(!answer.is_finished(), "it did not get there: {}", answer.join().unwrap());
        meanwhile();
        drop(watcher);
        answer.join().unwrap()
    })
}
