//! The one estimate is about the sum of stock's, and follows the partitions as they change.

use super::{start, start_empty};
use crate::harness::{Session, within};

/// The rows that the top node expects.
fn estimate(db: &mut Session, sql: &str) -> f64 {
    let plan = db.ask(&format!("explain {sql}"));
    let rows = plan.split_once("rows=").and_then(|it| it.1.split(' ').next()?.parse().ok());
    rows.unwrap_or_else(|| panic!("{plan}"))
}

#[test]
fn merged_statistics_give_about_the_sum_of_stocks_estimates() {
    let server = start_empty(&["pg_amapi.debug_force_partition_scan=on"]);
    let db = &mut server.session();
    db.run(
        "create table t (k int, state int, even int, name text, sparse int) partition by range (k);
         do $$ begin for n in 0..19 loop
             execute format('create table t%s partition of t for values from (%s) to (%s)', n, n * 2000, n * 2000 + 2000);
         end loop; end $$;
         insert into t select g, case when g >= 38000 then 1 when g % 2 = 0 then 2 else g % 997 end, g % 50, md5(g::text), nullif(g % 4, 0)
             from generate_series(0, 39999) g",
    );
    (0..20).for_each(|n| db.run(&format!("analyze t{n}")));
    for qual in [
        "state = 1",
        "state = 2",
        "state = 500",
        "state = 1 and k < 20000",
        "state > 900",
        "even = 7",
        "even < 10",
        "k + 0 > 0 and k between 3000 and 31000",
        "name < '4'",
        "name = 'x'",
        "sparse is null",
        "sparse = 1",
    ] {
        let sql = format!("select from t where {qual}");
        let ours = estimate(db, &sql);
        db.run("set pg_amapi.partition_scan = off");
        let stock = estimate(db, &sql);
        db.run("reset pg_amapi.partition_scan");
        assert!((0.7..1.4).contains(&(ours / stock)), "{qual}: {ours}, and {stock} on stock");
    }
}

#[test]
fn an_id_that_ascends_with_the_partitions_is_expected_once() {
    let (_server, mut db) = start(&["pg_amapi.debug_force_partition_scan=on"]);
    db.run("update p set v = k; analyze p");
    assert_eq!(estimate(&mut db, "select from p where v = 77"), 1.0);
    db.run("update p set v = 5999 - k where k in (0, 1000); analyze p");
    assert_eq!(estimate(&mut db, "select from p where v = 77"), 3.0);
}

#[test]
fn an_analyze_or_a_load_in_another_session_is_noticed() {
    let (server, mut db) = start(&["pg_amapi.debug_force_partition_scan=on"]);
    let (other, sql) = (&mut server.session(), "select from p where id = -1");
    assert_eq!(estimate(&mut db, sql), 12.0);
    other.run("update p5 set id = -1");
    other.run("vacuum full analyze p5");
    assert!(estimate(&mut db, sql) > 500.0);

    let before = estimate(&mut db, "select from p");
    other.run("insert into p select 0 from generate_series(1, 50000)");
    within(60, || estimate(&mut db, "select from p") > before + 20000.0);
}

#[test]
fn the_cache_does_not_grow_with_partitions_that_come_and_go() {
    let (_server, mut db) = start(&[]);
    let size = "select sum(total_bytes) from pg_backend_memory_contexts where name = 'pg_amapi partitions'";
    let mut sizes = Vec::new();
    for _ in 0..5 {
        db.run("do $$ begin for n in 1..150 loop analyze p0; execute 'select from p where id = ' || n; end loop; end $$");
        sizes.push(db.number(size));
    }
    assert!(sizes.iter().all(|&size| size < 1 << 20) && !sizes.is_sorted(), "{sizes:?}");
}
