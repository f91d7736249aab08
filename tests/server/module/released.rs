//! A database that has release 0.1.0's extension.

use std::fs;

use crate::harness::{Build, Session, given, preload};

fn assert_old_views_work(db: &mut Session, module_version: &str) {
    db.expect("select active, module_version from pg_amapi_status", &format!("t|{module_version}"));
    db.expect("select kept_bytes >= 0, releases from pg_amapi_memory", "t|0");
    db.expect("select describe(403); table mine", "5/6\nbtree|t|t");
}

fn create_old_extension(db: &mut Session) {
    db.run(
        "create schema s; create extension pg_amapi version '1.0' schema s; set search_path = s, public;
         create view mine as select amname, cached, shared from pg_amapi_table where amname = 'btree'",
    );
}

fn assert_it_updates(db: &mut Session) {
    db.run("set search_path = s, public");
    assert_old_views_work(db, env!("CARGO_PKG_VERSION"));
    db.run("alter extension pg_amapi update");
    assert_old_views_work(db, env!("CARGO_PKG_VERSION"));
    db.expect("select active from s.pg_amapi_features where feature = 'share_routines'", "t");
}

#[test]
fn sql_1_0_works_before_and_after_the_update() {
    let server = Build::Patched.start();
    create_old_extension(&mut server.session());
    assert_it_updates(&mut server.session());
}

#[test]
#[ignore = "needs the released module; the part `released` runs it"]
fn the_released_module_works_until_it_is_replaced() {
    let old = given("TEST_RELEASED_MODULE");
    let mut server = Build::Patched.start_with(|it| {
        fs::copy(old.join("lib/pg_amapi.so"), it.dir().join("pg_amapi.so")).unwrap();
        it.settings.push(format!("extension_control_path={}:$system", old.join("share").display()));
        it.settings.push("pg_amapi.keep_memory=48MB".into());
        preload(it);
    });
    let db = &mut server.session();
    create_old_extension(db);
    assert_old_views_work(db, "0.1.0");
    db.expect("select active from pg_amapi_memory; show pg_amapi.keep_memory", "t\n48MB");

    server.stop();
    fs::remove_file(server.dir().join("pg_amapi.so")).unwrap();
    server.settings.retain(|setting| !setting.starts_with("extension_control_path"));
    server.start().unwrap();
    assert_it_updates(&mut server.session());
}
