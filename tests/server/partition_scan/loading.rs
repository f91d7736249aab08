//! The ways to get the feature, and other extensions' hooks before and after ours.

use super::{NEWEST, TABLE, in_worker, node, start, unpatched};
use crate::harness::Build;

const ACTIVE: &str =
    "select active, reason from pg_amapi_features where feature = 'partition_scan'";
const READ_ONE: &str = "Index Only Scan Backward, p_k, Pruned: 0, Left: 12, Read: 1";

#[test]
fn one_session_can_load_it_with_no_restart() {
    let server = unpatched(|_| {});
    let db = &mut server.session();
    db.run(&format!("{TABLE}; analyze p; set pg_amapi.partition_scan = on"));
    let explain = format!("explain {NEWEST}");
    assert!(!db.ask(&explain).contains("PartitionScan"));
    db.run("load 'pg_amapi'");
    assert_eq!(node(db, NEWEST), READ_ONE);
    let setting = in_worker(db);
    db.expect(&format!("set {setting} = on; {NEWEST}"), "5999\n5998");
    db.expect(&format!("create extension pg_amapi; {ACTIVE}"), "t|NULL");
    assert!(!server.session().ask(&explain).contains("PartitionScan"));
}

#[test]
fn the_patched_server_has_it_and_leaves_it_off() {
    let server = Build::Patched.start();
    let db = &mut server.session();
    db.run(&format!("{TABLE}; analyze p; create extension pg_amapi"));
    db.expect(ACTIVE, "f|its setting is off");
    assert_eq!(node(db, NEWEST), "");
    db.run("set pg_amapi.partition_scan = on");
    assert_eq!(node(db, NEWEST), READ_ONE);
}

#[test]
fn other_extensions_see_one_plan_and_one_run() {
    for libraries in
        ["pg_amapi,pg_stat_statements,auto_explain", "pg_stat_statements,auto_explain,pg_amapi"]
    {
        let preload = format!("shared_preload_libraries={libraries}");
        let (server, mut db) = start(&[&preload, "pg_stat_statements.track_planning=on"]);
        db.run("create extension pg_stat_statements; set auto_explain.log_min_duration = 0; set auto_explain.log_analyze = on");
        db.expect(NEWEST, "5999\n5998");
        db.run("select k, 'rejected' from p order by k");
        assert_eq!(db.counter("partition_scan.planned_again"), 1);
        db.expect(
            "select plans, calls, rows from pg_stat_statements where query like 'select k%from p order%' order by rows",
            "1|1|2\n1|1|6000",
        );
        assert!(server.log().unwrap().contains("Partitions Read: 1"), "{libraries}");
    }
}
