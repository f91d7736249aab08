//! `pg_amapi.prune_early` changes plans and locks, but no row and no error.

mod binding;
mod cases;
mod check;
mod choice;
mod differential;
mod explain;
mod generic;
mod indexes;
mod order;
mod planning;
mod races;
mod ranges;
mod session;
mod skew;
mod soak;
mod ways;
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

/// Twenty partitions by `day`, each with an index of its own. `e9` has the ids from 9,001 to 9,300, and the
/// others likewise.
const EVENTS: &str = "
    create table e (day int, id bigint, v int) partition by list (day);
    create procedure fill(n int) language sql as 'insert into e select n, n * 1000 + i, 0 from generate_series(1, 300) i';
    do $$ begin for n in 0..19 loop
        execute format('create table e%s partition of e for values in (%1$s); create index e%1$s_id on e%1$s (id)', n);
        call fill(n);
    end loop; end $$;
    analyze e";

/// Gives every partition of that its range, with both sides closed.
const LEARN: &str = "analyze e; select from e where id > -1000000";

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

/// A patched server with the setting on, and with [`EVENTS`], whose ranges are known.
fn start_events(settings: &[&str]) -> (Server, Session) {
    let server = Build::Patched.start_with(|it| {
        let ours = ["pg_amapi.prune_early=on", "autovacuum=off", "allow_in_place_tablespaces=on"];
        it.settings.extend(ours.iter().chain(settings).map(|&setting| setting.into()));
    });
    let mut db = server.session();
    db.run(&format!("{EVENTS}; create extension pg_amapi"));
    db.run(LEARN);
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

/// The partitions of `t` or `e` that `sql` leaves locked.
fn locked(db: &mut Session, sql: &str) -> Vec<String> {
    locked_by(db, |db| db.run(sql))
}

fn locked_by(db: &mut Session, action: impl FnOnce(&mut Session)) -> Vec<String> {
    db.run("begin");
    action(db);
    let names = db.ask(
        "select distinct relation::regclass::text from pg_locks
         where pid = pg_backend_pid() and relation::regclass::text ~ '^[te][0-9]+$' order by 1",
    );
    db.run("rollback");
    names.lines().map(String::from).collect()
}
