//! Running other programs, with a log, progress and a clean stop on Ctrl-C.

use std::fs::{self, File};
use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

const PROGRESS_EVERY: Duration = Duration::from_secs(30);
const TAIL_LINES: usize = 30;

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

static DEADLINE: OnceLock<Duration> = OnceLock::new();

/// The variable that gives each process and each server of a test its seconds.
pub const DEADLINE_VARIABLE: &str = "TEST_DEADLINE";

/// From now on, a program that this process runs fails if it takes longer than `limit`.
pub fn set_deadline(limit: Duration) {
    DEADLINE.get_or_init(|| limit);
}

/// How long a program or a server may run. Outside the tests there is no limit.
pub fn deadline() -> Option<Duration> {
    let of_test =
        || Some(Duration::from_secs(std::env::var(DEADLINE_VARIABLE).ok()?.parse().ok()?));
    DEADLINE.get().copied().or_else(of_test)
}

/// Turns Ctrl-C into an error from the next wait, so that destructors stop the servers.
pub fn catch_interrupts() -> Result<()> {
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register(signal, INTERRUPTED.clone())?;
    }
    Ok(())
}

/// Sleeps, unless Ctrl-C arrives.
pub fn pause(duration: Duration) -> Result<()> {
    let end = Instant::now() + duration;
    loop {
        ensure!(!INTERRUPTED.load(Ordering::Relaxed), "interrupted");
        let Some(left) = end.checked_duration_since(Instant::now()) else {
            return Ok(());
        };
        std::thread::sleep(left.min(Duration::from_millis(50)));
    }
}

/// A child in a process group of its own. Dropping it stops the whole group.
pub struct Job(Child);

impl Job {
    /// Starts `command`.
    pub fn spawn(command: &mut Command) -> Result<Self> {
        pause(Duration::ZERO)?;
        let child = command.process_group(0).spawn();
        Ok(Self(
            child.with_context(|| format!("could not run {}", command.get_program().display()))?,
        ))
    }

    /// The child, for its pipes.
    pub fn child(&mut self) -> &mut Child {
        &mut self.0
    }

    /// Waits for the exit until any [`deadline`], calling `progress` now and then.
    pub fn wait(&mut self, mut progress: impl FnMut(Duration)) -> Result<ExitStatus> {
        let start = Instant::now();
        let (mut next_report, limit) = (PROGRESS_EVERY, deadline().unwrap_or(Duration::MAX));
        loop {
            if let Some(status) = self.0.try_wait()? {
                return Ok(status);
            }
            ensure!(start.elapsed() < limit, "a program did not end within {} s", limit.as_secs());
            pause(
                (start.elapsed() / 10).clamp(Duration::from_millis(1), Duration::from_millis(50)),
            )?;
            if start.elapsed() >= next_report {
                progress(start.elapsed());
                next_report += PROGRESS_EVERY;
            }
        }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        if let Ok(None) = self.0.try_wait() {
            // It may have been stopped.
            for signal in [Signal::SIGTERM, Signal::SIGCONT] {
                let _ = killpg(Pid::from_raw(self.0.id() as i32), signal);
            }
            let _ = self.0.wait();
        }
    }
}

/// Ways to run a command to its end.
pub trait Run {
    /// Returns its trimmed standard output. A failure's error carries its standard error.
    fn read(&mut self) -> Result<String>;
    /// Runs it with its output on ours.
    fn show(&mut self) -> Result<()>;
}

impl Run for Command {
    fn read(&mut self) -> Result<String> {
        let (out, err) = (tempfile::tempfile()?, tempfile::tempfile()?);
        self.stdin(Stdio::null()).stdout(out.try_clone()?).stderr(err.try_clone()?);
        let status = Job::spawn(self)?.wait(|_| {})?;
        let text = |mut file: File| -> Result<String> {
            let mut bytes = Vec::new();
            file.rewind()?;
            file.read_to_end(&mut bytes)?;
            Ok(String::from_utf8_lossy(&bytes).trim().to_owned())
        };
        if !status.success() {
            bail!("{} failed ({status}):\n{}", self.get_program().display(), tail(&text(err)?));
        }
        text(out)
    }

    fn show(&mut self) -> Result<()> {
        let status = Job::spawn(self.stdin(Stdio::null()))?.wait(|_| {})?;
        ensure!(status.success(), "{} failed ({status})", self.get_program().display());
        Ok(())
    }
}

/// A file that collects the output of long steps.
pub struct Log {
    path: PathBuf,
    file: File,
}

impl Log {
    /// Starts the log afresh.
    pub fn create(path: PathBuf) -> Result<Self> {
        let file =
            File::create(&path).with_context(|| format!("could not write {}", path.display()))?;
        Ok(Self { path, file })
    }

    /// Runs one step, announced as `what`. A failure's error carries the log's tail.
    pub fn step(&self, what: &str, command: &mut Command) -> Result<()> {
        eprintln!("==> {what}");
        command.stdin(Stdio::null()).stdout(self.file.try_clone()?).stderr(self.file.try_clone()?);
        let path = self.path.display();
        let status = Job::spawn(command)?
            .wait(|elapsed| eprintln!("    {} s, log in {path}", elapsed.as_secs()))?;
        ensure!(
            status.success(),
            "{what} failed ({status}). The end of {path}:\n{}",
            tail_of(&self.path)
        );
        Ok(())
    }

    /// All that was logged.
    pub fn text(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(&self.path)?).into_owned())
    }
}

/// The last lines of a log file, for an error message.
pub fn tail_of(path: &Path) -> String {
    match fs::read(path) {
        Ok(bytes) => tail(&String::from_utf8_lossy(&bytes)),
        Err(error) => format!("(could not read it: {error})"),
    }
}

fn tail(text: &str) -> String {
    let lines: Vec<_> = text.lines().collect();
    lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n")
}

/// `make` in `dir`, on all cores and free of an enclosing make's flags.
pub fn make(dir: &Path) -> Command {
    let mut make = Command::new("make");
    make.current_dir(dir).arg(format!("-j{}", cores()));
    make.env_remove("MAKEFLAGS").env_remove("MAKELEVEL").env_remove("DESTDIR");
    make
}

/// The cargo that runs us, at the top of the project.
pub fn cargo() -> Command {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.current_dir(crate::project_dir());
    cargo
}

/// Copies a directory to a new name, with the times that make relies on.
pub fn copy_tree(from: &Path, to: &Path) -> Result<()> {
    let flags = ["-RT", "--preserve=mode,timestamps,links", "--reflink=auto"];
    Command::new("cp").args(flags).arg(from).arg(to).read().map(drop)
}

/// The number of cores that we may use.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
