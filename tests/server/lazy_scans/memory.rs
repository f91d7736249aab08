//! Lazy scans hold no more memory than stock's.

use super::only;
use crate::harness::Build;

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn the_reference_query_needs_no_kept_memory() {
    let server = Build::Patched.start_with(|it| it.set("pg_amapi.keep_memory", "0"));
    bench::workload::load_reference(&server, 100).unwrap();
    let db = &mut server.session();
    db.run(&format!("prepare q as {}", bench::workload::REFERENCE_QUERY));
    assert!(db.steady_faults("execute q", 100) <= 2.0);
    db.run("set pg_amapi.lazy_scans = off; create index on pgbench_accounts (bid, aid); drop index pgbench_accounts_bid_idx");
    assert!(db.steady_faults("execute q", 100) > 100.0);
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn a_merge_of_3000_partitions_holds_no_more_than_on_stock() {
    let [stock, patched] = Build::BOTH.map(|build| {
        let server = build.start_with(|it| {
            it.set("pg_amapi.keep_memory", "0");
            it.set("max_locks_per_transaction", "256");
        });
        server.session().run(
            "create table t (p int, k int, v int) partition by list (p);
             do $$ begin for n in 0..2999 loop
                 execute format('create table t%s partition of t for values in (%1$s)', n);
             end loop; end $$;
             insert into t select i % 3000, i, i from generate_series(1, 9000) i; create index on t (k)",
        );
        ["*", "k", "v", "v + 1"].map(|target| {
            let db = &mut server.session();
            db.run(&format!("{} prepare q as select {target} from t order by k limit 10", only("indexscan")));
            (0..8).for_each(|_| db.run("execute q"));
            db.private_kb()
        })
    });
    println!("{stock:?} kB on stock, and {patched:?} patched");
    assert!(stock.iter().zip(patched).all(|(&stock, ours)| ours <= stock));
}
