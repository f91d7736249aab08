//! Extension binaries that were built for stock keep working.

use crate::harness::{Build, CRASH, Session, on_both, within};

const MOODY: &str = "select describe(am('moody'))";

fn assert_built_ins_unharmed(db: &mut Session, shared: &str) {
    db.expect(
        "select describe(403), describe(405), one_pointer(403, 330)",
        &format!("5/6|1/3|{shared}"),
    );
}

#[test]
fn a_result_can_be_used_as_a_palloc_chunk() {
    on_both(|server, db| {
        let times = server.pick(1, 3);
        db.expect(
            &format!("select free_result(403, {times}), free_result(am('moody'), {times})"),
            "5|50",
        );
        db.expect("select use_as_chunk(403), use_as_chunk(am('bloom'))", "t|t");
    });
}

#[test]
fn a_handler_may_edit_other_structs_follow_a_setting_and_fail() {
    on_both(|server, db| {
        let handler = db.ask("select 'moody_handler'::regproc::oid");
        let no_struct = format!(
            "XX000: index access method handler function {handler} did not return an IndexAmRoutine struct"
        );
        for (mode, argument, answer) in [
            ("", "", "50/6"),
            ("strategies", "7", "7/6"),
            ("error", "", "XX000: the handler gives up"),
            ("strategies", "8", "8/6"),
            ("null", "", &no_struct),
            ("wrong_node", "", &no_struct),
            ("sql_null", "", &format!("XX000: function {handler} returned NULL")),
            ("wrap", "hash", "101/3"),
            ("wrap", "bloom", "101/2"),
            ("wrap", "missing", "42704: access method \"missing\" does not exist"),
            ("strategies", "7", "7/6"),
        ] {
            db.mood(mode, argument);
            db.expect(MOODY, answer);
            assert_built_ins_unharmed(db, server.pick("f", "t"));
        }
        db.expect("select describe(am('bloom'))", "1/2");
    });
}

#[test]
fn a_handler_may_return_a_static_struct() {
    for share in ["on", "off"] {
        let server = Build::Patched
            .start_with(|it| it.settings.push(format!("pg_amapi.share_routines={share}")));
        let db = &mut server.session();
        let bloom = db.ask("select 'blhandler'::regproc::oid");
        db.mood("static", &bloom);
        db.run("update pg_am set amhandler = 'moody_handler'::regproc where amname = 'bloom'");
        db.run(
            "create table t as select generate_series(1, 100) i; create index on t using bloom (i)",
        );
        db.expect(
            "set enable_seqscan = off; select i, free_result(am('bloom'), 1) from t where i = 7",
            "7|1",
        );
    }
}

#[test]
fn padding_does_not_stop_sharing() {
    let server = Build::Patched.start();
    let db = &mut server.session();
    db.mood("dirty_padding", "");
    db.expect("select bool_and(one_pointer(am('moody'), 'moody_handler'::regproc)) from generate_series(1, 30)", "t");
}

#[test]
fn an_index_that_a_handler_opens_keeps_its_struct() {
    for share in ["on", "off"] {
        let server = Build::Patched
            .start_with(|it| it.settings.push(format!("pg_amapi.share_routines={share}")));
        server.session().run("create table t (i int); create index t_btree on t (i); create index t_bloom on t using bloom (i)");
        let db = &mut server.session();
        let indexes = ["pg_seclabel_object_index", "t_btree", "t_bloom"];
        let open = format!(
            "select count(*) from pg_backend_memory_contexts where ident = any('{{{}}}')",
            indexes.join(",")
        );
        db.expect(&open, "0");
        db.mood("query", "select from pg_seclabel, t");
        db.expect(MOODY, "50/6");
        db.expect(&open, "3");
        for index in indexes {
            db.expect(&format!("select indam_home('{index}')"), "own");
        }
    }
}

#[test]
fn past_the_cap_a_lookup_gets_a_copy_of_its_own() {
    on_both(|_, db| {
        db.mood("fickle", "");
        db.expect("select churn(am('moody'), 100, false)", "0");
        db.mood("strategies", "9");
        db.run("create table t (i int); create index t_moody on t using moody (i)");
        db.expect("select indam_home('t_moody'), scribble(am('moody'))", "own|9");
    });
}

#[test]
fn rd_indam_may_be_replaced() {
    on_both(|_, db| {
        db.run("create table t (i int primary key); select replace_indam('t_pkey'); insert into t values (1)");
        db.run("reindex table t; select replace_indam('t_pkey')");
        db.run("create index t_freed on t (i); select replace_indam('t_freed', true)");
        db.expect("set enable_seqscan = off; select i from t where i = 1; drop table t", "1");
        // Memory that was freed twice would now be given out twice.
        db.run("create table t (i int unique, j int unique, k int unique, l int unique)");
        db.expect("select bool_and(clear_predlocks(indexrelid)) from pg_index where indrelid = 't'::regclass", "t");
    });
}

#[test]
fn a_write_to_rd_indam_changes_that_index_alone() {
    on_both(|server, db| {
        db.run("create table w (a int primary key, b int unique)");
        let answers = ["w_pkey", "w_pkey", "w_b_key", "pg_class_oid_index", "pg_class_oid_index"]
            .map(|index| db.ask(&format!("select clear_predlocks('{index}')")));
        assert_eq!(answers, ["t", "f", "t", "t", "f"]);
        db.expect("select first_difference(403, 330)", "NULL");
        server.session().expect("select clear_predlocks('w_pkey')", "t");
    });
}

#[test]
fn an_indexs_struct_goes_with_its_relcache_entry() {
    on_both(|_, db| {
        db.run("create table t (i int); create index t_btree on t (i); create index t_bloom on t using bloom (i)");
        // Each round rebuilds both entries, replaces one's struct, and makes and abandons a third.
        let rounds = "do $$ begin for n in 1..300 loop
                update pg_class set relam = relam where relname in ('t_btree', 't_bloom');
                perform replace_indam('t_btree', n % 2 = 0), clear_predlocks('t_bloom');
                begin create index on t (i); raise division_by_zero; exception when division_by_zero then end;
            end loop; end $$";
        let used =
            "select used_bytes from pg_backend_memory_contexts where name = 'CacheMemoryContext'";
        let [_, before, after] = [(); 3].map(|()| {
            db.run(rounds);
            db.number(used)
        });
        // One struct in each round would be 79,200 bytes.
        assert!(after < before + 20_000, "{before} and then {after}");
    });
}

#[test]
#[cfg_attr(feature = "test-valgrind", ignore = "Valgrind reports the write")]
fn a_write_to_a_lookups_result_faults_at_once() {
    for am in ["btree", "bloom"] {
        let server = Build::Patched.start_with(|it| it.expected_faults = CRASH.into());
        server.session().expect(&format!("select scribble(am('{am}'))"), "connection lost");
        within(60, || server.log().unwrap().contains("was terminated by signal 11"));
    }
}

#[test]
fn a_write_is_harmless_with_sharing_off() {
    // Stock takes the setting too, so a configuration file can serve both.
    for build in Build::BOTH {
        let server = build.start_with(|it| it.settings.push("pg_amapi.share_routines=off".into()));
        let db = &mut server.session();
        db.expect("select scribble(403), scribble(am('bloom'))", "5|1");
        db.expect("select distinct indam_home(indexrelid) from pg_index", "own");
        assert_built_ins_unharmed(db, "f");
    }
}

#[test]
#[cfg(feature = "test-assertions")]
fn a_call_on_a_second_thread_fails_an_assertion() {
    let server = Build::Patched.start_with(|it| it.expected_faults = CRASH.into());
    // The client drops a last error if it reads the connection's end with it, so only the log is sure to have it.
    let answer = server.session().ask("select look_up_in_thread()");
    assert!(
        answer.starts_with("XX000: pg_amapi panicked") || answer == "connection lost",
        "{answer}"
    );
    let log = server.log().unwrap();
    assert!(log.contains("pg_amapi panicked at crates/pg/src/local.rs"), "{log}");
}
