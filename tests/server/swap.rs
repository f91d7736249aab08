//! A data directory moves between stock and the patched server.

use xtask::process::Run;

use crate::harness::{Build, within};

#[test]
fn a_data_directory_moves_both_ways_even_after_a_crash() {
    let mut server =
        Build::Stock.start_with(|it| it.settings.push("pg_amapi.keep_memory=32MB".into()));
    server.client("pgbench").args(["--initialize", "--partitions=4"]).read().unwrap();
    server.session().run("create extension amcheck");
    let balanced =
        "select sum(abalance) = (select sum(delta) from pgbench_history) from pgbench_accounts";
    let (stock, patched) = (Build::Stock, Build::Patched);

    for (round, (next, crash)) in
        [(patched, false), (stock, true), (patched, true), (stock, false)].into_iter().enumerate()
    {
        let (mut ddl, mut watcher) = (server.session(), server.session());
        let history = "select count(*) from pgbench_history";
        let before = watcher.number(history);
        let mut pgbench = server.client("pgbench");
        let committed = std::thread::scope(|scope| {
            scope.spawn(move || {
                pgbench.args(["--no-vacuum", "--client=2", "--time=300"]).read().unwrap_err()
            });
            let mut index_ddl = move |n: usize| {
                let (name, am) =
                    (format!("index_{round}_{n}"), ["btree", "hash", "brin", "bloom"][n % 4]);
                [
                    format!(
                        "create index concurrently {name} on pgbench_accounts_1 using {am} (aid)"
                    ),
                    format!("reindex index concurrently {name}"),
                    format!(
                        "drop index concurrently if exists index_{round}_{}",
                        n.wrapping_sub(4)
                    ),
                ]
                .iter()
                .all(|sql| ddl.client.batch_execute(sql).is_ok())
            };
            scope.spawn(move || (0..).take_while(|&n| index_ddl(n)).count());
            within(120, || {
                watcher.ask(&format!("select to_regclass('index_{round}_5') is not null")) == "t"
                    && watcher.number(history) > before + 200
            });
            let committed = watcher.number(history);
            if crash {
                server.crash()
            } else {
                server.stop()
            }
            committed
        });

        server.prefix = next.prefix();
        server.start().unwrap();
        assert!(server.session().number(history) >= committed);
        server.session().expect(balanced, "t");
        server.client("pg_amcheck").args(["--heapallindexed", "--parent-check"]).read().unwrap();
    }
    assert_eq!(server.log().unwrap().matches("automatic recovery in progress").count(), 2);
}
