//! `pg_amapi_key_ranges` shows a range only to the owner of its partition.

use super::{learn, start};
use crate::harness::stock_with_module;

#[test]
fn a_key_that_was_never_committed_is_not_shown_to_readers() {
    let (server, mut db) = start();
    let writer = &mut server.session();
    writer.run("begin; insert into t values (1, 77777)");
    learn(&mut db);
    writer.run("rollback");
    db.expect("select * from pg_amapi_key_ranges order by 1 limit 1", "t0|t0_id_idx|id|1|1000|f|t");
    db.run("create role reader; create role keeper; alter table t1 owner to keeper");
    for (change, expected) in [
        ("grant select on t, t0, t1, t2, t3 to reader", ""),
        ("grant pg_read_all_data, pg_monitor to reader", ""),
        ("grant keeper to reader", "t1|77777"),
        ("alter table t1 enable row level security", "t1|77777"),
        ("alter table t1 force row level security", ""),
    ] {
        db.run(&format!("reset role; {change}; set role reader"));
        db.expect("select partition, greatest_key from pg_amapi_key_ranges", expected);
        db.expect("select count(*) from pg_amapi_key_range('t0_id_idx'::regclass)", "0");
    }
}

#[test]
fn that_of_an_expression_or_of_some_rows_is_the_owners() {
    let (_server, mut db) = start();
    db.run(
        "drop index t_id_idx; create index on t1 ((id + v)); create index on t2 (id) where v = 0;
         select from t where id + v = 1; select from t where id = 1 and v = 0;
         create role reader; grant select on t1, t2 to reader; set role reader",
    );
    let all = "select partition, key_column from pg_amapi_key_ranges order by 1";
    db.expect(all, "");
    db.run("reset role; alter table t1 owner to reader; alter table t2 owner to reader; set role reader");
    db.expect(all, "t1|NULL\nt2|id");
}

#[test]
fn it_waits_for_no_lock_and_takes_any_oid() {
    let (server, mut db) = start();
    learn(&mut db);
    let other = &mut server.session();
    other.run("begin; drop table t");
    db.expect("set lock_timeout = '10s'; select count(*) from pg_amapi_key_ranges", "4");
    db.expect("select count(*) from generate_series(0, 20000) n, pg_amapi_key_range(n::oid)", "4");
}

#[test]
fn it_is_empty_on_a_server_without_the_patch() {
    let server = stock_with_module(|_| ());
    server
        .session()
        .expect("create extension pg_amapi; select count(*) from pg_amapi_key_ranges", "0");
}
