//! Sessions that take turns, so that a schedule has one outcome.
//!
//! One commit can end the waits of several sessions, which would then race. So a session that waits is kept
//! stopped by a signal, and each goes on in turn until it has finished or waits again.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use crate::harness::{Server, Session};

#[derive(Clone, Debug)]
pub enum Step {
    Sql(String),
    /// Binds a value to one of the statements that the session has prepared by the protocol.
    Bind(usize, i32),
    Cancel,
}

struct Player {
    pid: u32,
    steps: Sender<Step>,
    answers: Receiver<String>,
    is_waiting: bool,
}

impl Player {
    fn new(mut db: Session, statements: &[&str]) -> Self {
        let ((steps, inbox), (outbox, answers), pid) = (channel(), channel(), db.pid);
        let prepared: Vec<_> =
            statements.iter().map(|sql| db.client.prepare(sql).unwrap()).collect();
        std::thread::spawn(move || {
            for step in inbox {
                let answer = match step {
                    Step::Sql(sql) => db.ask(&sql),
                    Step::Bind(index, value) => {
                        match db.client.query(&prepared[index], &[&value]) {
                            Ok(rows) => format!(
                                "{:?}",
                                Vec::from_iter(rows.iter().map(|row| row.get::<_, i32>(0)))
                            ),
                            Err(error) => {
                                format!("{:?}", error.as_db_error().map(|it| it.message()))
                            }
                        }
                    }
                    Step::Cancel => unreachable!(),
                };
                // An error is reported before its transaction has released its locks.
                db.ask("");
                if outbox.send(answer).is_err() {
                    break;
                }
            }
        });
        Self { pid, steps, answers, is_waiting: false }
    }

    fn signal(&self, signal: libc::c_int) {
        // SAFETY: It has no effect on this process.
        unsafe { libc::kill(self.pid as libc::pid_t, signal) };
    }

    /// Lets it run until it has an answer, or sleeps on a lock.
    fn go_on(&mut self, watcher: &mut Session) -> Option<String> {
        let (pid, start) = (self.pid, Instant::now());
        // A concurrent index build waits for the watcher's snapshots too.
        let is_blocked = format!(
            "select pids <> '{{}}' and pg_backend_pid() <> all (pids) from pg_blocking_pids({pid}) pids"
        );
        let wait_event = format!("select wait_event_type from pg_stat_activity where pid = {pid}");
        self.signal(libc::SIGCONT);
        loop {
            let answer = self.answers.recv_timeout(Duration::from_millis(2)).ok();
            self.is_waiting = answer.is_none();
            if answer.is_some() {
                return answer;
            }
            if watcher.ask(&is_blocked) == "t" && watcher.ask(&wait_event) == "Lock" {
                self.signal(libc::SIGSTOP);
                return None;
            }
            assert!(start.elapsed() < Duration::from_secs(120), "it neither ends nor waits");
        }
    }
}

impl Drop for Player {
    fn drop(&mut self) {
        self.signal(libc::SIGCONT);
    }
}

/// The sessions of one server.
pub struct Players {
    players: Vec<Player>,
    watcher: Session,
}

impl Players {
    pub fn new(
        server: &Server,
        sessions: impl Iterator<Item = Session>,
        statements: &[&str],
    ) -> Self {
        let players = sessions.map(|db| Player::new(db, statements)).collect();
        Self { players, watcher: server.session() }
    }

    pub fn is_waiting(&self, player: usize) -> bool {
        self.players[player].is_waiting
    }

    /// Takes a step, and gives the answers that it leads to.
    pub fn play(&mut self, player: usize, step: &Step) -> Vec<String> {
        let mut answers = Vec::new();
        let current = &mut self.players[player];
        if matches!(step, Step::Cancel) {
            current.signal(libc::SIGINT);
            current.signal(libc::SIGCONT);
            answers.push(current.answers.recv_timeout(Duration::from_secs(120)).unwrap());
            current.is_waiting = false;
        } else {
            current.steps.send(step.clone()).unwrap();
            answers.extend(current.go_on(&mut self.watcher));
        }
        while let Some(next) = (0..self.players.len()).find(|&it| self.has_been_granted(it)) {
            let answer = self.players[next].go_on(&mut self.watcher);
            answers.extend(answer.map(|answer| format!("session {next}: {answer}")));
        }
        answers
    }

    fn has_been_granted(&mut self, player: usize) -> bool {
        self.is_waiting(player) && !self.watcher.sees_waiting(self.players[player].pid)
    }

    /// The locks on users' relations, and who blocks whom. `WaitForLockers` takes the transactions in the order
    /// in which their locks are stored, so only that it waits is shown.
    pub fn locks(&mut self) -> String {
        let pids: Vec<_> = self.players.iter().map(|player| player.pid).collect();
        self.watcher.ask(&format!(
            "select array_position(array{pids:?}, pid) - 1, locktype, relation, mode, granted,
                 case when not granted and locktype <> 'virtualxid' then
                     array(select distinct array_position(array{pids:?}, it) - 1 from unnest(pg_blocking_pids(pid)) it order by 1)
                 end
             from pg_locks where relation >= 16384 or not granted order by 1, 2, 3, 4, 5"
        ))
    }
}
