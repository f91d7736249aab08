//! `pg_amapi.prune_early` changes plans and locks, but no row and no error.

mod binding;
mod differential;
mod locking;
mod planning;
mod races;
mod soak;
mod wire;

use crate::harness::{Build, Server, Session};

/// Sixty daily partitions around today, each with one row at noon. Today's `k` is 0.
const TABLE: &str = "
    create table t (at timestamptz, k int, v int) partition by range (at);
    do $$ begin for n in -30..29 loop
        execute format('create table t%s partition of t for values from (%L) to (%L)',
            n + 30, current_date + n, current_date + n + 1);
    end loop; end $$;
    insert into t select current_date + n + time '12:00', n, 0 from generate_series(-30, 29) n;
    analyze t";

/// Two zones that never have the same date.
const ZONES: [&str; 2] = ["Etc/GMT+12", "Etc/GMT-14"];

/// The row of the session's own date.
const TODAY: &str = "at >= current_date::timestamp at time zone 'UTC'
    and at < (current_date + 1)::timestamp at time zone 'UTC'";

/// A server with the setting on, which stock ignores, and with [`TABLE`].
fn start(build: Build) -> (Server, Session) {
    let server = build.start_with(|it| {
        it.set("pg_amapi.prune_early", "on");
        it.write("data/postgresql.auto.conf", "timezone = 'UTC'\n").unwrap();
    });
    let mut db = server.session();
    // The tests' answers depend on the date in UTC and in `ZONES`, which must not turn under them.
    db.run(
        "select pg_sleep(3601 - extract(epoch from now()) % 3600)
         where extract(epoch from now()) % 3600 > 3540 and extract(hour from now()) in (9, 11, 23)",
    );
    db.run(TABLE);
    if build == Build::Patched {
        db.run("create extension pg_amapi");
    }
    (server, db)
}

/// The feature's counters that `action` raises.
fn raised(db: &mut Session, action: impl FnOnce(&mut Session)) -> String {
    let counters =
        "select substr(name, 13), value from pg_amapi_totals where name ~ '^prune_early'";
    db.raised(counters, action)
}

/// The answer to `sql`, and the counters that it raises.
fn counted(db: &mut Session, sql: &str) -> [String; 2] {
    let mut answer = String::new();
    let counts = raised(db, |db| answer = db.ask(sql));
    [answer, counts]
}

/// The partitions of `t` that `sql` leaves locked.
fn locked(db: &mut Session, sql: &str) -> Vec<String> {
    db.run(&format!("begin; {sql}"));
    let names = db.ask(
        "select distinct relation::regclass::text from pg_locks
         where pid = pg_backend_pid() and relation::regclass::text ~ '^t[0-9]+$' order by 1",
    );
    db.run("rollback");
    names.lines().map(String::from).collect()
}
