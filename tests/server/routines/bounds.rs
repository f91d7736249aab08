//! The table has no capacity to exceed, and no way to grow without bound.

use crate::harness::{Build, Session, on_both};

/// Creates 2,000 access methods, each with a handler and an answer of its own.
fn create_many(db: &mut Session) {
    db.run(
        "do $$ begin for n in 1..2000 loop
            execute format('create function h%s(internal) returns index_am_handler
                            as ''extension'', ''numbered_handler'' language c', n);
            execute format('create access method many%s type index handler h%s', n, n);
            commit;
         end loop; end $$",
    );
}

const MANY: &str = "from pg_am where amname like 'many%'";
const RIGHT: &str = "count(*) filter (where describe(oid) = amhandler::oid::int % 65536 || '/6')";

#[test]
fn two_thousand_access_methods_are_all_cached_and_shared() {
    let server = Build::Patched.start();
    let db = &mut server.session();
    create_many(db);
    db.run("create extension pg_amapi");
    db.expect(&format!("select {RIGHT}, bool_and(one_pointer(oid, amhandler)) {MANY}"), "2000|t");
    let fills =
        "select count(*), max(fills) from pg_amapi_table where cached and amname like 'many%'";
    let before = db.ask(fills);
    assert!(before.starts_with("2000|"), "{before}");
    db.expect(&format!("select {RIGHT} {MANY}"), "2000");
    db.expect(fills, &before);
}

#[test]
fn a_warm_lookup_allocates_nothing_beyond_a_handlers_scratch_block() {
    on_both(|server, db| {
        db.expect(
            "select allocated_by_lookups(403) = 0, allocated_by_lookups(am('bloom')) < 20000",
            server.pick("f|f", "t|t"),
        );
    });
}

#[test]
#[cfg_attr(feature = "test-valgrind", ignore = "measures glibc's heap")]
fn nothing_grows_the_backend_more_than_on_stock() {
    let create_and_drop = "do $$ begin for n in 1..50000 loop
            create access method a type index handler bthandler;
            perform describe(am('a'));
            drop access method a;
            commit;
        end loop; end $$";
    let cases = [
        ("", "select churn(403, 100000, true) + churn(am('bloom'), 100000, true)", "0"),
        ("", "select churn(1, 100000, false)", "100000"),
        (
            "",
            "select count(describe(o, true)) from (select generate_series(100001, 200000)) s(o)",
            "0",
        ),
        ("error", "select churn(am('moody'), 100000, false)", "100000"),
        ("null", "select churn(am('moody'), 100000, false)", "100000"),
        ("fickle", "select churn(am('moody'), 100000, true)", "0"),
        ("", create_and_drop, ""),
    ];
    // Kept memory is not the table's, and has tests of its own.
    let servers = Build::BOTH
        .map(|build| build.start_with(|it| it.settings.push("pg_amapi.keep_memory=0".into())));
    for (mode, sql, answer) in cases {
        let [stock, patched] = servers.each_ref().map(|server| {
            let db = &mut server.session();
            db.mood(mode, "");
            db.expect(sql, answer);
            db.private_kb()
        });
        assert!(patched < stock + 1024, "{mode} {sql}: {patched} kB, and {stock} kB on stock");
    }
}

#[test]
#[cfg_attr(feature = "test-valgrind", ignore = "Valgrind itself would run out of memory")]
fn out_of_memory_is_an_ordinary_error() {
    on_both(|server, db| {
        create_many(db);
        for warm_catalog_caches in [false, true] {
            let db = &mut server.session();
            db.run("load 'extension'");
            if warm_catalog_caches {
                // Then it is the table and the shared pages that find no memory.
                db.run(&format!(
                    "select pg_describe_object('pg_am'::regclass, oid, 0), amhandler::text {MANY}"
                ));
            }
            db.expect(
                &format!("select starve(min(oid), max(oid), false) {MANY}"),
                "53200: out of memory",
            );
            db.expect(
                &format!("select {RIGHT}, bool_and(one_pointer(oid, amhandler)) {MANY}"),
                server.pick("2000|f", "2000|t"),
            );
        }
    });
}

#[test]
#[cfg_attr(feature = "test-valgrind", ignore = "Valgrind itself would run out of memory")]
fn a_lookup_succeeds_though_the_table_and_the_shared_pages_cannot_grow() {
    let server = Build::Patched.start();
    create_many(&mut server.session());
    // Gives the access methods adjacent OIDs, since looking up a missing one takes memory.
    server
        .session()
        .run("update pg_am set oid = 900000 + substr(amname, 5)::int where amname like 'many%'");
    let db = &mut server.session();
    db.mood("static", "");
    // Fills the server's own caches.
    db.run(&format!(
        "create extension pg_amapi; select describe(min(oid)) {MANY};
         select pg_describe_object('pg_am'::regclass, oid, 0), find_handler(amhandler) {MANY}"
    ));
    let refusals = ["share_routines.refused_fills", "share_routines.refused_structs"];
    let added = db.counted(refusals, &format!("select starve(min(oid), max(oid), true) {MANY}"));
    assert!(added.iter().all(|&count| count > 1000), "{refusals:?}: {added:?}");
    db.expect(&format!("select {RIGHT}, bool_and(one_pointer(oid, amhandler)) {MANY}"), "2000|t");
}
