//! A data directory moves between stock and the patched server.

use std::sync::mpsc;

use testbed::process::Run;

use crate::harness::{Build, Server, Session};

const HISTORY: &str = "select count(*) from pgbench_history";

/// Builds, rebuilds and drops indexes until the server goes, and reports each round.
fn index_ddl(mut db: Session, done: mpsc::Sender<()>) {
    for (n, am) in ["btree", "hash", "brin", "bloom"].into_iter().cycle().enumerate() {
        let name = |n: usize| format!("index_{}_{n}", db.pid);
        let statements = [
            format!("create index concurrently {} on pgbench_accounts_1 using {am} (aid)", name(n)),
            format!("reindex index concurrently {}", name(n)),
            format!("drop index concurrently if exists {}", name(n.wrapping_sub(4))),
        ];
        if statements.iter().any(|sql| db.client.batch_execute(sql).is_err())
            || done.send(()).is_err()
        {
            return;
        }
    }
}

/// Ends the server amid pgbench and index DDL. Returns how many transactions had committed.
fn end_under_load(server: &mut Server, crash: bool) -> u64 {
    let (ddl, mut watcher) = (server.session(), server.session());
    let before = watcher.number(HISTORY);
    let mut pgbench = server.client("pgbench");
    let pgbench = std::thread::spawn(move || {
        pgbench.args(["--no-vacuum", "--client=2", "--time=300"]).read()
    });
    let (done, rounds) = mpsc::channel();
    std::thread::spawn(move || index_ddl(ddl, done));

    let committed =
        rounds.iter().skip(4).map(|()| watcher.number(HISTORY)).find(|&now| now > before + 200);
    if crash {
        server.crash()
    } else {
        server.stop()
    }
    assert!(pgbench.join().unwrap().is_err(), "pgbench had finished");
    committed.expect("the index DDL failed")
}

#[test]
fn a_data_directory_moves_both_ways_even_after_a_crash() {
    use Build::{Patched, Stock};
    let mut server = Stock.start_with(|it| it.settings.push("pg_amapi.keep_memory=32MB".into()));
    server.client("pgbench").args(["--initialize", "--partitions=4"]).read().unwrap();
    server.session().run("create extension amcheck");
    let balanced =
        "select sum(abalance) = (select sum(delta) from pgbench_history) from pgbench_accounts";

    for (next, crash) in [(Patched, false), (Stock, true), (Patched, true), (Stock, false)] {
        let committed = end_under_load(&mut server, crash);
        server.prefix = next.prefix();
        server.start().unwrap();
        assert!(server.session().number(HISTORY) >= committed);
        server.session().expect(balanced, "t");
        server.client("pg_amcheck").args(["--heapallindexed", "--parent-check"]).read().unwrap();
    }
    assert_eq!(server.log().unwrap().matches("automatic recovery in progress").count(), 2);
}
