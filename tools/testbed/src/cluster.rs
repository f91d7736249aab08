//! A throw-away server on a private Unix socket.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use postgres::{Client, NoTls};
use tempfile::TempDir;

use crate::faults;
use crate::initdb::new_data;
use crate::process::{self, copy_tree, pause, tail_of};
use crate::user::{clean_env, hand_over, unprivileged};

/// Long enough for Valgrind.
const START_TIMEOUT: Duration = Duration::from_secs(180);

/// How long a server that is no longer wanted has for a clean stop. A test may have left it unable to.
const STOP_TIMEOUT: Duration = Duration::from_secs(3);

/// A data directory and the server on it. Dropping it stops the server and removes the data, and panics
/// if the log tells of [a fault](faults).
pub struct Cluster {
    /// The install whose programs run.
    pub prefix: PathBuf,
    /// `name=value` settings for the next start.
    pub settings: Vec<String>,
    /// Environment variables for the next start.
    pub env: Vec<(String, String)>,
    /// A command, such as valgrind, to start the server under.
    pub wrapper: Vec<String>,
    /// The database that client programs connect to.
    pub database: String,
    /// Lines of the log that have one of these are no fault, since a test causes them on purpose.
    pub expected_faults: Vec<&'static str>,
    /// How long each start may last. The server is then ended, which fails whoever still waits for it.
    pub deadline: Option<Duration>,
    server: Option<Child>,
    /// Dropping this calls the deadline off.
    watchdog: Option<Sender<()>>,
    dir: TempDir,
}

impl Cluster {
    /// Makes the data directory. The server is not started.
    pub fn new(prefix: &Path) -> Result<Self> {
        let dir = tempfile::Builder::new().prefix("pg_amapi").tempdir()?;
        hand_over(dir.path())?;
        let cluster = Self {
            prefix: prefix.into(),
            settings: ["listen_addresses=", "autovacuum=off", "fsync=off"].map(String::from).into(),
            env: Vec::new(),
            wrapper: Vec::new(),
            database: "postgres".into(),
            expected_faults: Vec::new(),
            deadline: process::deadline(),
            server: None,
            watchdog: None,
            dir,
        };
        new_data(prefix, cluster.dir())?;
        Ok(cluster)
    }

    /// Gives a setting its value for the next start. A list of libraries or of places to find them
    /// is added to, so that the module stays.
    pub fn set(&mut self, name: &str, value: &str) {
        let start = format!("{name}=");
        let old = self.settings.iter().rev().find_map(|setting| setting.strip_prefix(&start));
        let value = match (name, old) {
            ("shared_preload_libraries", Some("pg_amapi")) if !value.contains("pg_amapi") => {
                [value, "pg_amapi"].join(if value.is_empty() { "" } else { "," })
            }
            ("dynamic_library_path" | "extension_control_path", Some(old)) => {
                format!("{value}:{old}")
            }
            _ => value.into(),
        };
        self.settings.push(start + &value);
    }

    /// Starts the server on an empty data directory, dropping any data that it has been given.
    pub fn start_afresh(&mut self) -> Result<()> {
        if self.server.is_some() {
            self.crash();
            fs::remove_dir_all(self.dir().join("data"))?;
            new_data(&self.prefix, self.dir())?;
            self.database = "postgres".into();
        }
        self.start()
    }

    /// Restarts the server, and meanwhile makes a copy of its data.
    pub fn save_data(&mut self) -> Result<()> {
        self.stop();
        copy_tree(&self.dir().join("data"), &self.dir().join("saved"))?;
        self.start()
    }

    /// Restarts the server on the data as it was [saved](Self::save_data).
    pub fn restore_data(&mut self) -> Result<()> {
        self.crash();
        let data = self.dir().join("data");
        fs::remove_dir_all(&data)?;
        copy_tree(&self.dir().join("saved"), &data)?;
        hand_over(&data)?;
        self.start()
    }

    /// Starts the server and waits until it takes connections.
    pub fn start(&mut self) -> Result<()> {
        let mut words = self
            .wrapper
            .iter()
            .map(OsString::from)
            .chain([self.prefix.join("bin/postgres").into()]);
        let mut postgres = Command::new(words.next().unwrap_or_default());
        postgres.args(words).args(["-D", "data", "-p", "5432", "-k"]).arg(self.dir());
        for setting in &self.settings {
            postgres.args(["-c", setting]);
        }
        let log = File::options().create(true).append(true).open(self.log_path())?;
        unprivileged(clean_env(&mut postgres), self.dir())?.envs(self.env.iter().cloned());
        postgres.env("TMPDIR", self.dir());
        postgres
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log.try_clone()?)
            .process_group(0);
        // SAFETY: prctl is safe after fork. It stops the server even if we are killed outright.
        unsafe { postgres.pre_exec(|| Ok(set_pdeathsig(Signal::SIGQUIT)?)) };
        self.server = Some(postgres.spawn().context("could not run postgres")?);
        let pid = self.pid()?;
        self.watchdog = self.deadline.map(|limit| end_after(limit, pid, log));

        let start = Instant::now();
        while self.connect().is_err() {
            let running =
                self.server.as_mut().is_some_and(|server| matches!(server.try_wait(), Ok(None)));
            ensure!(
                running && start.elapsed() < START_TIMEOUT,
                "the server did not start:\n{}",
                tail_of(&self.log_path())
            );
            pause(Duration::from_millis(20))?;
        }
        Ok(())
    }

    /// Shuts the server down cleanly.
    pub fn stop(&mut self) {
        self.end_with(Signal::SIGINT);
    }

    /// Ends the server at once, so that the next start must recover.
    pub fn crash(&mut self) {
        self.end_with(Signal::SIGQUIT);
    }

    fn end_with(&mut self, signal: Signal) {
        if let Some(mut server) = self.server.take()
            && let Ok(None) = server.try_wait()
        {
            let _ = kill(Pid::from_raw(server.id() as i32), signal);
            let _ = server.wait();
        }
        self.watchdog = None;
    }

    /// The postmaster.
    pub fn pid(&self) -> Result<u32> {
        Ok(self.server.as_ref().context("the server is not running")?.id())
    }

    /// The directory that holds the data, the socket and the log.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    fn log_path(&self) -> PathBuf {
        self.dir().join("server.log")
    }

    /// The server's log.
    pub fn log(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(self.log_path())?).into_owned())
    }

    /// Puts a file where the server can read it, and returns its path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.dir().join(name);
        fs::write(&path, content)?;
        Ok(path)
    }

    /// A new session in the database `postgres`.
    pub fn connect(&self) -> Result<Client> {
        self.connect_to("postgres")
    }

    /// The same, with its backend's ID.
    pub fn connect_with_pid(&self) -> Result<(Client, u32)> {
        let mut session = self.connect()?;
        let pid: i32 = session.query_one("select pg_backend_pid()", &[])?.get(0);
        Ok((session, pid as u32))
    }

    /// A new session in another database.
    pub fn connect_to(&self, database: &str) -> Result<Client> {
        Ok(self.config().dbname(database).connect(NoTls)?)
    }

    /// How to connect, but for the database.
    pub fn config(&self) -> postgres::Config {
        let mut config = Client::configure();
        config.host_path(self.dir()).user("postgres");
        config
    }

    /// One of the install's client programs, aimed at this server.
    pub fn client(&self, program: &str) -> Command {
        self.client_from(&self.prefix, program)
    }

    /// Another install's client program, aimed at this server.
    pub fn client_from(&self, prefix: &Path, program: &str) -> Command {
        let mut path = prefix.join("bin").into_os_string();
        path.push(":");
        path.push(std::env::var_os("PATH").unwrap_or_default());
        let mut client = Command::new(prefix.join("bin").join(program));
        clean_env(&mut client).env("PATH", path).env("PGHOST", self.dir()).env("PGPORT", "5432");
        client.env("PGUSER", "postgres").env("PGDATABASE", &self.database);
        client
    }
}

/// Ends the server `pid` after `limit`, unless the result has been dropped by then.
fn end_after(limit: Duration, pid: u32, mut log: File) -> Sender<()> {
    let (sender, receiver) = channel();
    std::thread::spawn(move || {
        if receiver.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) {
            let _ = writeln!(log, "{}, after {} s", faults::OVERDUE, limit.as_secs());
            let _ = kill(Pid::from_raw(pid as i32), Signal::SIGQUIT);
        }
    });
    sender
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // What a process does at its exit can fail too.
        if let Some(server) = &mut self.server
            && let Ok(None) = server.try_wait()
        {
            let _ = kill(Pid::from_raw(server.id() as i32), Signal::SIGINT);
            let start = Instant::now();
            while matches!(server.try_wait(), Ok(None)) && start.elapsed() < STOP_TIMEOUT {
                std::thread::sleep(Duration::from_millis(5));
            }
        }
        self.crash();
        let log = self.log().unwrap_or_default();
        let is_expected = |line: &str| self.expected_faults.iter().any(|it| line.contains(it));
        let lines: Vec<_> = log.lines().filter(|line| !is_expected(line)).collect();
        faults::assert_none(&lines.join("\n"));
    }
}
