//! The views of the table and of kept memory, on both servers.

use crate::harness::{Build, KEEPING, preload, stock_with_module};

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[test]
fn the_views_show_this_backends_table() {
    let server = Build::Patched.start_with(preload);
    server.session().run("create extension pg_amapi; create role plain");
    let db = &mut server.session();
    db.run("set role plain");
    db.expect(
        "select active, version, module_version from pg_amapi_status",
        &format!("t|{VERSION}|{VERSION}"),
    );
    db.expect("select active from pg_amapi_memory", &KEEPING[..1]);

    let moody =
        "select handler, cached, shared, bytes_leaked from pg_amapi_table where amname = 'moody'";
    let counts = ["fills", "invalidations"]
        .map(|column| format!("select distinct {column} from pg_amapi_table"));
    db.expect(moody, "moody_handler|f|t|0");
    db.run("select am('moody')");
    let [fills, invalidations] = counts.each_ref().map(|sql| db.number(sql));
    db.run("select churn(am('moody'), 3, true)");
    assert_eq!(counts.each_ref().map(|sql| db.number(sql)), [fills + 3, invalidations + 3]);
    db.expect(moody, "moody_handler|t|t|256");
    db.mood("fickle", "");
    db.run("select churn(am('moody'), 100, false)");
    db.expect(moody, "moody_handler|t|f|4096");
}

#[test]
fn on_stock_it_loads_and_says_that_the_table_is_not_there() {
    let server = stock_with_module(|_| {});
    let db = &mut server.session();
    db.run("load 'pg_amapi'; create extension pg_amapi");
    db.expect(
        "table pg_amapi_status",
        &format!("f|NULL|{VERSION}|this server is not patched, so the table is not there"),
    );
    db.expect("select active, releases from pg_amapi_memory", "f|0");
    db.expect("table pg_amapi_table", "55000: the pg_amapi table is not in this server");
    assert!(
        server
            .log()
            .unwrap()
            .contains("HINT:  Run a PostgreSQL 18 built with the pg_amapi patches.")
    );
}

#[test]
fn another_abi_version_is_refused() {
    let server = stock_with_module(|_| {});
    server
        .write("future.so", testbed::c_module::compile(&server.prefix, "tests/c/future.c").unwrap())
        .unwrap();
    let db = &mut server.session();
    db.run("load 'future'; create extension pg_amapi");
    db.expect("select active from pg_amapi_status", "f");
    db.expect(
        "table pg_amapi_table",
        "55000: the server has pg_amapi ABI version 2, but this module needs 1",
    );
}
