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
fn another_releases_library_is_named_and_left_alone() {
    let server = stock_with_module(|it| {
        it.write("future.so", testbed::c_module::compile(&it.prefix, "tests/c/future.c").unwrap())
            .unwrap();
        it.set("shared_preload_libraries", "future,pg_amapi");
    });
    let message = format!("the server has pg_amapi 99.0.0, but this module is of {VERSION}");
    assert!(server.log().unwrap().contains(&format!("LOG:  {message}")));
    let db = &mut server.session();
    db.run("create extension pg_amapi");
    let reason = "this server's library is of another release than this module";
    db.expect("table pg_amapi_status", &format!("f|99.0.0|{VERSION}|{reason}"));
    db.expect("select distinct active, reason from pg_amapi_features", &format!("NULL|{reason}"));
    db.expect("table pg_amapi_table", &format!("55000: {message}"));
}
