//! The real pgaudit logs what it does on stock.

use super::{TABLE, borrowing, only};
use crate::harness::Build;

#[test]
#[ignore = "needs Debian's source packages; the part `audit` runs it"]
fn pgaudit_logs_what_it_does_on_stock() {
    let library = testbed::pgaudit::compile(&Build::Stock.prefix()).unwrap();
    let [stock, patched] = Build::BOTH.map(|build| {
        let server = build.start_with(|it| {
            it.write("pgaudit.so", &library).unwrap();
            it.set("shared_preload_libraries", "pgaudit");
            it.set("pgaudit.log_relation", "on");
            it.set("pgaudit.log_rows", "on");
            it.set("log_line_prefix", "");
        });
        server.session().run(&format!(
            "{TABLE}; {}; create role plain; grant all on t to plain;
             create function mine(int) returns int stable language plpgsql as 'begin return $1; end';
             create function half(int) returns int immutable language plpgsql as 'begin return $1 / 2; end';
             create domain small as int check (half(value) < 9999);
             alter table t enable row level security; create policy p on t using (mine(b) < 6)"
        , server.pick("", "create extension pg_amapi")));
        let db = &mut server.session();
        let mut rows = Vec::new();
        for kind in ["indexscan", "bitmapscan", "seqscan"] {
            for sql in [
                "select half(k), b::small from t where a = 1500 and mine(k) > 0",
                "select k from t where a = mine(1500)",
                "select half(k) from t where a > 1990 order by a limit 3",
                "update t set b = half(b) where a in (250, 1500) returning b",
                "select k from t where a = 1500; reset role; execute q(7)",
            ] {
                db.run(&format!("{} deallocate all; set plan_cache_mode = force_generic_plan", only(kind)));
                db.run("prepare q(int) as select half(k) from t where a = mine($1)");
                let audited = format!("set pgaudit.log = 'all'; set role plain; {sql}; reset role; reset pgaudit.log");
                rows.push(borrowing(&server, db, &audited, if sql.contains("execute") { 38 } else { 19 }));
            }
        }
        let log = server.log().unwrap();
        rows.extend(log.lines().filter(|line| line.contains("AUDIT: ")).map(String::from));
        rows
    });
    assert_eq!(stock, patched);
    let calls = stock.iter().filter(|line| line.contains("FUNCTION,EXECUTE,FUNCTION,public.half"));
    assert!(calls.count() >= 3 * 4 * 20, "{stock:#?}");
}
