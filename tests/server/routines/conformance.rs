//! The five functions of `amapi.c`: their answers and their errors.

use crate::harness::{Build, on_both};

const SEVEN_AMS: &str = "from pg_am where amtype = 'i' and amname <> 'moody'";

#[test]
fn every_field_is_the_handlers_and_every_lookup_gives_one_pointer() {
    on_both(|server, db| {
        for _cold_and_warm in 0..2 {
            db.expect(
                &format!("select count(*), max(first_difference(oid, amhandler)) {SEVEN_AMS}"),
                "7|NULL",
            );
            db.expect(
                &format!("select distinct one_pointer(oid, amhandler) {SEVEN_AMS}"),
                server.pick("f", "t"),
            );
        }
        // The comparison can fail: btree is not hash.
        db.expect("select first_difference(am('btree'), 'hashhandler'::regproc)", "4");
    });
}

#[test]
fn each_index_has_a_struct_of_its_own() {
    on_both(|server, db| {
        db.run(
            "create table t (i int, p point, a int[]);
             create index on t (i); create index on t using hash (i); create index on t using brin (i);
             create index on t using gist (p); create index on t using spgist (p);
             create index on t using gin (a); create index on t using bloom (i)",
        );
        // A new session gets the catalogs' indexes from the init file.
        for db in [db, &mut server.session()] {
            db.expect("select distinct indam_home(indexrelid) from pg_index", "own");
        }
    });
}

#[test]
fn lookups_fail_as_on_stock() {
    on_both(|_, db| {
        db.run("update pg_am set amhandler = 0 where amname = 'moody'");
        let wrong_node =
            "XX000: index access method handler function 3 did not return an IndexAmRoutine struct";
        for _never_cached in 0..2 {
            for (am, error) in [
                ("0", "XX000: cache lookup failed for access method 0"),
                ("419", "XX000: cache lookup failed for access method 419"),
                ("4294967295", "XX000: cache lookup failed for access method 4294967295"),
                ("am('heap')", "55000: access method \"heap\" is not of type INDEX"),
                ("am('moody')", "55000: index access method \"moody\" does not have a handler"),
            ] {
                db.expect(&format!("select describe({am}::oid, false)"), error);
                db.expect(&format!("select describe({am}::oid, true)"), "NULL");
            }
            db.expect("select by_handler(0)", "XX000: cache lookup failed for function 0");
            db.expect("select by_handler('heap_tableam_handler'::regproc)", wrong_node);
        }
        // noerror does not cover the handler.
        db.run("update pg_am set amhandler = 3 where amname = 'moody'");
        db.expect("select describe(am('moody'), true)", wrong_node);
    });
}

#[test]
fn translations_and_validation_fail_as_on_stock() {
    on_both(|_, db| {
        for (sql, answer) in [
            ("to_cmptype(5, 403, 0, false)", "5"),
            ("to_cmptype(1, 405, 0, false)", "3"),
            (
                "to_cmptype(6, 403, 0, false)",
                "XX000: could not translate strategy number 6 for index AM 403",
            ),
            ("to_cmptype(1, 2742, 0, true)", "0"),
            ("to_cmptype(1, 9, 0, true)", "XX000: cache lookup failed for access method 9"),
            ("to_strategy(3, 405, 0, false)", "1"),
            (
                "to_strategy(0, 403, 0, false)",
                "XX000: could not translate compare type 0 for index AM 403",
            ),
            ("to_strategy(3, 2742, 0, true)", "0"),
            ("amvalidate(0)", "XX000: cache lookup failed for operator class 0"),
            ("amvalidate(null)", "NULL"),
            ("bool_and(amvalidate(oid)) from pg_opclass where opcname <> 'moody_ops'", "t"),
        ] {
            db.expect(&format!("select {sql}"), answer);
        }
        let validate = "select amvalidate(oid) from pg_opclass where opcname = 'moody_ops'";
        db.run("delete from pg_amop where amopmethod = am('moody') and amopstrategy = 1");
        db.expect(validate, "f");
        db.mood("no_validate", "");
        let am = db.ask("select am('moody')");
        db.expect(
            validate,
            &format!("XX000: function amvalidate is not defined for index access method {am}"),
        );
    });
}

#[test]
fn every_translation_equals_stocks() {
    let [stock, patched] = Build::BOTH.map(|build| {
        build.start().session().ask(
            "select f.oid, n, to_cmptype(n, opfmethod, f.oid, true), to_strategy(n, opfmethod, f.oid, true)
             from pg_opfamily f, generate_series(-1, 12) n order by 1, 2",
        )
    });
    assert!(stock.lines().count() > 1000, "{stock}");
    assert!(stock == patched);
}
