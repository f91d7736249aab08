//! A database that has any SQL version of the extension.

use crate::harness::{Build, Session, has_patch};

fn assert_old_views_work(db: &mut Session) {
    db.expect("select active, module_version = version from pg_amapi_status", "t|t");
    db.expect("select kept_bytes >= 0, releases from pg_amapi_memory", "t|0");
    db.expect("select describe(403); table mine", "5/6\nbtree|t|t");
}

fn create_old_extension(db: &mut Session, version: &str) {
    db.run(&format!(
        "create schema s; create extension pg_amapi version '{version}' schema s; set search_path = s, public;
         create view mine as select amname, cached, shared from pg_amapi_table where amname = 'btree'",
    ));
}

fn assert_it_updates(db: &mut Session) {
    db.run("set search_path = s, public");
    assert_old_views_work(db);
    db.run("alter extension pg_amapi update");
    assert_old_views_work(db);
    db.expect("select active from s.pg_amapi_features where feature = 'share_routines'", "t");
    db.expect("select extversion from pg_extension where extname = 'pg_amapi'", "1.4");
    db.expect("select count(partitioned_table) from s.pg_amapi_key_ranges", "0");
    db.expect("select stats_reset < now() from s.pg_amapi_totals_info", "t");
}

fn assert_documented_names_exist(db: &mut Session) {
    for (feature, counters) in [
        ("share_routines", "fills invalidations refused_fills bytes_leaked refused_structs"),
        ("keep_memory", "kept_bytes pins too_small released_bytes releases"),
        ("lazy_scans", "deferred built ended_early"),
        ("remember_sizes", "hits misses"),
        ("fast_lookups", "relation_hits relation_misses lock_tables"),
        ("key_ranges", "skipped searched measured no_room"),
    ] {
        db.expect(
            &format!("select count(*) from pg_settings where name = 'pg_amapi.{feature}'"),
            "1",
        );
        db.expect(
            &format!("select count(*) from pg_amapi_features where feature = '{feature}'"),
            "1",
        );
        // A server without the patch has none of its counters.
        for counter in
            counters.split(' ').filter(|_| feature == "share_routines" || has_patch(feature))
        {
            let both = "pg_amapi_stats join pg_amapi_totals using (name)";
            db.expect(
                &format!("select count(*) from {both} where name = '{feature}.{counter}'"),
                "1",
            );
        }
    }
    db.expect("select count(*) from pg_amapi_backends where pid = pg_backend_pid()", "1");
}

#[test]
fn every_released_setting_and_counter_exists() {
    let server = Build::Patched.start();
    let db = &mut server.session();
    create_old_extension(db, "1.1");
    assert_documented_names_exist(db);
}

#[test]
fn each_released_sql_version_works_before_and_after_the_update() {
    for version in ["1.0", "1.1", "1.2", "1.3", "1.4"] {
        let server = Build::Patched.start();
        let db = &mut server.session();
        create_old_extension(db, version);
        if version >= "1.3" {
            db.run("create view my_ranges as select * from pg_amapi_key_ranges");
        }
        assert_it_updates(&mut server.session());
    }
}
