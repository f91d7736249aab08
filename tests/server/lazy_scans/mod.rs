//! `pg_amapi.lazy_scans` changes nothing but speed. Each test does the same on both servers.

mod audit;
mod cases;
mod concurrent;
mod cursors;
mod differential;
mod ending;
mod generate;
mod memory;
mod observers;
mod reasons;
mod schema;
mod siblings;
mod traps;
mod twins;

use crate::harness::{Build, Server, Session};

/// Twenty partitions by `k`, in which `a` is `k` too, so that a lookup by `a` finds one row.
pub const TABLE: &str = "
    create table t (k int, a int, b int, s text) partition by range (k);
    do $$ begin for n in 0..19 loop
        execute format('create table t%s partition of t for values from (%s) to (%s)', n, n * 100, n * 100 + 100);
    end loop; end $$;
    insert into t select i, i, i % 7, 'row ' || i from generate_series(0, 1999) i;
    create index on t (a);
    analyze t;
    alter database postgres set enable_seqscan = off;
    alter database postgres set enable_bitmapscan = off";

/// Runs `test` on both servers with [`TABLE`], and returns its result, which must be the same.
#[track_caller]
pub fn alike(
    settings: &[&str],
    test: impl Fn(&Server, &mut Session) -> Vec<String>,
) -> Vec<String> {
    let [stock, patched] = Build::BOTH.map(|build| {
        let server =
            build.start_with(|it| it.settings.extend(settings.iter().map(|&it| it.into())));
        server.session().run(TABLE);
        if build == Build::Patched {
            server.session().run("create extension pg_amapi");
        }
        let db = &mut server.session();
        let result = test(&server, db);
        if build == Build::Patched {
            db.run("rollback; reset role");
            assert!(db.counter("lazy_scans.deferred") > 0, "no scan was lazy");
        }
        result
    });
    assert_eq!(stock, patched);
    stock
}

/// The answer to each statement.
pub fn answers(db: &mut Session, statements: &[&str]) -> Vec<String> {
    statements.iter().map(|sql| db.ask(sql)).collect()
}

/// The patched server with [`TABLE`], and a session on it.
pub fn patched() -> (Server, Session) {
    let server = Build::Patched.start();
    server.session().run(&format!("{TABLE}; create extension pg_amapi"));
    let session = server.session();
    (server, session)
}

/// Has the planner choose only this kind of scan: `seqscan`, `indexscan` or `bitmapscan`.
pub fn only(kind: &str) -> String {
    let set = |it| format!("set enable_{it} = {};", it == kind);
    ["seqscan", "indexscan", "bitmapscan"].map(set).concat()
}

/// The answer to `sql`, for which the patched server must let so many scans borrow.
#[track_caller]
pub fn borrowing(server: &Server, db: &mut Session, sql: &str, borrowers: u64) -> String {
    if !server.has_our_code() {
        return db.ask(sql);
    }
    let before = db.counter("lazy_scans.deferred");
    let answer = db.ask(sql);
    assert_eq!(db.counter("lazy_scans.deferred") - before, borrowers, "{sql}\n{answer}");
    answer
}
