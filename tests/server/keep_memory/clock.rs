//! A clock for the keeper that only the test moves, so that a busy machine changes nothing.

use std::os::unix::fs::{FileExt, PermissionsExt};
use std::sync::Mutex;

use tempfile::NamedTempFile;
use testbed::cluster::Cluster;

use crate::harness::{Session, interpose};

/// The milliseconds from one query to the next, well within the second that the keeper allows.
pub const PACE: u64 = 100;

pub struct Clock {
    file: NamedTempFile,
    milliseconds: Mutex<u64>,
}

impl Clock {
    pub fn new() -> Self {
        let readable = std::fs::Permissions::from_mode(0o644);
        let file = tempfile::Builder::new().permissions(readable).tempfile().unwrap();
        let clock = Self { file, milliseconds: Mutex::new(0) };
        clock.advance(1_000_000);
        clock
    }

    /// Has all of a server's processes read it.
    pub fn give_to(&self, cluster: &mut Cluster) {
        interpose(cluster, "clock");
        cluster.env.push(("TEST_CLOCK".into(), self.file.path().display().to_string()));
    }

    /// A backend that waits does not notice this until it wakes up.
    pub fn advance(&self, by: u64) {
        let mut milliseconds = self.milliseconds.lock().unwrap();
        *milliseconds += by;
        self.file.as_file().write_all_at(&milliseconds.to_ne_bytes(), 0).unwrap();
    }

    /// Runs `sql` so many times at the [`PACE`], and returns the page faults that this takes.
    pub fn repeat(&self, db: &mut Session, sql: &str, times: u32) -> u64 {
        let before = db.faults();
        for _ in 0..times {
            self.advance(PACE);
            db.run(sql);
        }
        db.faults() - before
    }
}
