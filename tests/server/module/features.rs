//! Every feature says whether it is active, and its settings are known everywhere.

use testbed::cluster::Cluster;

use crate::harness::{Build, KEEPING, Server, Session, has_patch, preload, stock_with_module};

const KEEP: &str = "select active, reason from pg_amapi_features where feature = 'keep_memory'";
const SHARE: &str = "select active, reason from pg_amapi_features where feature = 'share_routines'";
const NOT_PRELOADED: &str =
    "f|this server lacks the patch, and the module is not in shared_preload_libraries";

/// The patched server without and with the module preloaded, and stock with it.
fn each_way(settings: &[&str]) -> [Server; 3] {
    let configure = |it: &mut Cluster| it.settings.extend(settings.iter().map(|&it| it.into()));
    let preloaded = |it: &mut Cluster| {
        preload(it);
        configure(it);
    };
    let patched = Build::Patched;
    [patched.start_with(configure), patched.start_with(preloaded), stock_with_module(preloaded)]
}

#[test]
fn a_feature_is_active_or_says_why_not() {
    let [patched, preloaded, stock] = each_way(&[]);
    let keep = if has_patch("keep_memory") { KEEPING } else { NOT_PRELOADED };
    for (server, share, keep) in [
        (patched, "t|NULL", keep),
        (preloaded, "t|NULL", KEEPING),
        (stock, "f|this server is not patched", KEEPING),
        (stock_with_module(|_| {}), "f|this server is not patched", NOT_PRELOADED),
    ] {
        let db = &mut server.session();
        db.run("create extension pg_amapi; create role plain; set role plain");
        db.expect(SHARE, share);
        db.expect(KEEP, keep);
        db.expect("select count(*) = count(distinct feature) from pg_amapi_features", "t");
        db.expect("select count(*) = count(distinct name) from pg_amapi_stats", "t");
        db.expect(
            "select count(*) from pg_amapi_stats where name = 'keep_memory.releases'",
            if keep == NOT_PRELOADED { "0" } else { "1" },
        );
    }
}

#[test]
fn a_real_setting_keeps_its_configured_value_with_or_without_its_patch() {
    for server in each_way(&["pg_amapi.keep_memory=0", "pg_amapi.share_routines=off"]) {
        let db = &mut server.session();
        db.expect("show pg_amapi.share_routines; show pg_amapi.keep_memory", "off\n0");
        db.run("create extension pg_amapi");
        db.expect(SHARE, server.pick("f|this server is not patched", "f|its setting is off"));
        if has_patch("keep_memory") || !db.ask("show shared_preload_libraries").is_empty() {
            db.expect(KEEP, "f|its setting is 0");
        }
        assert!(!server.log().unwrap().contains("WARNING"));
        db.expect("set pg_amapi.keep_memory = 2048; show pg_amapi.keep_memory", "2MB");
    }
}

#[test]
fn a_misspelt_setting_is_refused() {
    for server in each_way(&["pg_amapi.share_routine=off"]) {
        let warning = "WARNING:  invalid configuration parameter name \"pg_amapi.share_routine\"";
        assert_eq!(server.log().unwrap().matches(warning).count(), 1);
        server.session().expect(
            "set pg_amapi.keep_memroy = 0",
            "42602: invalid configuration parameter name \"pg_amapi.keep_memroy\"",
        );
    }
}

#[test]
#[cfg_attr(feature = "test-valgrind", ignore = "Valgrind is an obstacle itself")]
fn an_obstacle_that_is_known_at_the_start_is_logged_once() {
    let tuned = |it: &mut Cluster| it.env.push(("MALLOC_TOP_PAD_".into(), "1000000".into()));
    let tuned_module = stock_with_module(|it| {
        preload(it);
        tuned(it);
    });
    let mut cases = vec![
        (tuned_module, Some("MALLOC_TOP_PAD_ in the server's environment")),
        (
            stock_with_module(|it| it.set("session_preload_libraries", "pg_amapi")),
            Some("must be in shared_preload_libraries"),
        ),
        (stock_with_module(preload), None),
    ];
    if has_patch("keep_memory") {
        cases.push((
            Build::Patched.start_with(tuned),
            Some("MALLOC_TOP_PAD_ in the server's environment"),
        ));
        cases.push((
            Build::Patched.start_with(|it| it.set("session_preload_libraries", "pg_amapi")),
            None,
        ));
    }
    for (server, reason) in cases {
        server.session().run("create extension pg_amapi");
        let db = &mut server.session();
        let row = db.ask(KEEP);
        db.expect("select active from pg_amapi_memory", &row[..1]);
        let log = server.log().unwrap();
        let logged: Vec<_> =
            log.lines().filter_map(|line| line.split_once("keep_memory has no effect: ")).collect();
        match reason {
            Some(words) => assert!(
                row.contains(words) && logged.len() == 1 && row == format!("f|{}", logged[0].1),
                "{row}\n{log}"
            ),
            None => {
                assert!(row == "t|NULL" && logged.is_empty(), "{row}\n{log}");
                let detail = server
                    .pick("all is well: this server is not patched, but the module provides pg_amapi.keep_memory", "linked into this server");
                assert!(db.ask("select detail from pg_amapi_status").contains(detail));
            }
        }
    }
}

#[test]
fn counters_count() {
    let server = Build::Patched.start();
    let db = &mut server.session();
    db.run("create extension pg_amapi; select am('moody')");
    let churn = "select churn(am('moody'), 3, true)";
    assert_eq!(db.counted(["share_routines.invalidations"], churn), [3]);
}

#[test]
fn a_function_that_is_declared_wrongly_is_refused() {
    let server = Build::Patched.start();
    let db = &mut server.session();
    let five = "out a bool, out b bool, out c int8, out d int8, out e int8";
    for (symbol, declaration, what) in [
        ("memory", "(out a bool, out b int8)", "result columns"),
        (
            "memory",
            "(out a bool, out b int8, out c int8, out d int8, out e text)",
            "result columns",
        ),
        ("memory", "(out a bool, out b int8, out c int8, out d text)", "result columns"),
        ("status", "() returns int", "result columns"),
        ("totals_info", "() returns text", "result columns"),
        ("stats", "(out a text, out b int8, out c text) returns setof record", "result columns"),
        ("am", &format!("({five})"), "arguments"),
    ] {
        db.expect(
            &format!(
                "create function f{declaration} as 'pg_amapi', 'pg_amapi_sql_{symbol}' language c; \
                 select * from f()"
            ),
            &format!(
                "42804: the function is declared with other {what} than the pg_amapi module has"
            ),
        );
    }
}

#[test]
fn turning_on_a_feature_that_the_server_lacks_gives_a_warning() {
    let lacks = ["pg_amapi.prune_early has no effect: this server lacks the patch"];
    let told = |db: &mut Session, sql: &str| {
        db.run(sql);
        db.notices.try_iter().collect::<Vec<_>>()
    };
    let server = stock_with_module(preload);
    let db = &mut server.session();
    for sql in [
        "set pg_amapi.prune_early = on",
        "alter system set pg_amapi.prune_early = on",
        "alter role postgres set pg_amapi.prune_early = on",
    ] {
        assert_eq!(told(db, sql), lacks, "{sql}");
    }
    for sql in [
        "set debug_parallel_query = on; select 1",
        "select pg_reload_conf(), pg_sleep(0.2)",
        "set pg_amapi.prune_early = off; reset pg_amapi.lazy_scans; set pg_amapi.partition_scan = on",
    ] {
        assert_eq!(told(db, sql), [""; 0], "{sql}");
    }
    assert_eq!(told(&mut server.session(), "select"), lacks);

    let server = stock_with_module(|_| {});
    assert_eq!(
        told(&mut server.session(), "load 'pg_amapi'; set pg_amapi.prune_early = on"),
        lacks
    );
    let server = Build::Patched.start();
    let warnings = told(&mut server.session(), "set pg_amapi.prune_early = on");
    assert_eq!(warnings, lacks[..usize::from(!has_patch("prune_early"))]);
}
