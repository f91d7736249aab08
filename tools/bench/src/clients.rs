//! A pgbench that stays connected, and runs only when it is its server's turn.
//!
//! Turns are short, so that the machine's changing speed affects every server alike. Between them
//! pgbench is stopped by a signal, and its log tells afterwards what each turn achieved.

use std::fs::{self, File};
use std::ops::Range;
use std::process::Command;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, bail, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use procfs::process::Process;
use tempfile::TempDir;
use testbed::kernel;
use testbed::process::{Job, pause};

use crate::meter::{Meter, check_summary};

/// What happened in one turn.
#[derive(Clone, Copy)]
pub struct Work {
    pub seconds: f64,
    pub transactions: f64,
    pub faults: f64,
    pub cpu_seconds: f64,
}

pub struct Clients<'a> {
    meter: Meter<'a>,
    count: usize,
    job: Job,
    dir: TempDir,
    postmaster: Process,
    backends: Vec<Process>,
    turns: Vec<(Range<SystemTime>, Work)>,
}

impl<'a> Clients<'a> {
    /// Starts `pgbench`, which has `count` clients, and stops it at once.
    pub fn start(meter: Meter<'a>, mut pgbench: Command, count: u32) -> Result<Self> {
        meter.wait_until_unused()?;
        let dir = tempfile::tempdir()?;
        let output = File::create(dir.path().join("output"))?;
        pgbench.args(["--time=1000000", "--log", "--log-prefix"]).arg(dir.path().join("log"));
        let job = Job::spawn(pgbench.stdout(output.try_clone()?).stderr(output))?;
        let postmaster = kernel::process(meter.cluster.pid()?)?;
        let (count, backends, turns) = (count as usize, Vec::new(), Vec::new());
        let mut clients = Self { meter, count, job, dir, postmaster, backends, turns };
        clients.rest()?;
        Ok(clients)
    }

    /// Runs for about this long.
    pub fn take_turn(&mut self, length: Duration) -> Result<()> {
        // The clients connect during the first turns, after a connection that does not last.
        if self.backends.len() != self.count || !self.backends.iter().all(Process::is_alive) {
            self.backends = self.meter.backends()?;
        }
        let (before, start, clock) = (self.used(), SystemTime::now(), Instant::now());
        self.signal(Signal::SIGCONT)?;
        pause(length)?;
        self.rest()?;
        let (seconds, after) = (clock.elapsed().as_secs_f64(), self.used());
        let (faults, cpu_seconds) = (after.0 - before.0, after.1 - before.1);
        let work = Work { seconds, transactions: 0.0, faults, cpu_seconds };
        self.turns.push((start..SystemTime::now(), work));
        Ok(())
    }

    /// Ends pgbench. Returns each turn's work, and the fewest transactions that any client had
    /// finished before turn `measured_from`.
    pub fn finish(mut self, measured_from: usize) -> Result<(Vec<Work>, u32)> {
        // This is how pgbench learns that its time is up.
        self.signal(Signal::SIGALRM)?;
        self.signal(Signal::SIGCONT)?;
        let status = self.job.wait(|_| {})?;
        ensure!(status.success(), "pgbench failed ({status}):\n{}", self.output()?);
        check_summary(&self.output()?)?;

        let mut warm_up = vec![0; self.count];
        for file in fs::read_dir(self.dir.path())?.flatten().filter(|it| it.file_name() != "output")
        {
            for line in fs::read_to_string(file.path())?.lines() {
                let fields = line.split(' ').map(str::parse).collect::<Result<Vec<u64>, _>>()?;
                let [client, _, _, _, seconds, micros, ..] = fields[..] else {
                    bail!("pgbench logged {line:?}");
                };
                let time =
                    SystemTime::UNIX_EPOCH + Duration::from_micros(seconds * 1_000_000 + micros);
                let turn = self.turns.partition_point(|(span, _)| span.end <= time);
                if let Some(count) =
                    warm_up.get_mut(client as usize).filter(|_| turn < measured_from)
                {
                    *count += 1;
                }
                if let Some((_, work)) = self.turns.get_mut(turn) {
                    work.transactions += 1.0;
                }
            }
        }
        let turns = self.turns.iter().map(|&(_, work)| work).collect();
        Ok((turns, warm_up.into_iter().min().unwrap_or(0)))
    }

    /// Stops pgbench, and waits for the queries that are under way.
    fn rest(&mut self) -> Result<()> {
        self.check_running()?;
        self.signal(Signal::SIGSTOP)?;
        let pgbench = kernel::process(self.job.child().id())?;
        let is =
            |states: &str, it: &Process| it.stat().is_ok_and(|stat| states.contains(stat.state));
        while is("RSD", &pgbench) || self.backends.iter().any(|backend| is("RD", backend)) {
            pause(Duration::from_micros(100))?;
        }
        Ok(())
    }

    /// The faults and CPU seconds so far of the backends, and of any workers that have ended.
    fn used(&self) -> (f64, f64) {
        let own =
            self.backends.iter().flat_map(Process::stat).map(|it| (it.minflt, it.utime + it.stime));
        let reaped = self.postmaster.stat().map(|it| (it.cminflt, (it.cutime + it.cstime) as u64));
        let (faults, ticks) = own.chain(reaped).fold((0, 0), |a, b| (a.0 + b.0, a.1 + b.1));
        (faults as f64, ticks as f64 / procfs::ticks_per_second() as f64)
    }

    fn check_running(&mut self) -> Result<()> {
        match self.job.child().try_wait()? {
            Some(status) => bail!("pgbench failed ({status}):\n{}", self.output()?),
            None => Ok(()),
        }
    }

    fn output(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(self.dir.path().join("output"))?).into_owned())
    }

    fn signal(&mut self, signal: Signal) -> Result<()> {
        Ok(kill(Pid::from_raw(self.job.child().id() as i32), signal)?)
    }
}
