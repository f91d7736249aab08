//! Lazy scans beside other sessions, and cut short.

use postgres::NoTls;

use super::{alike, answers};
use crate::harness::{Server, Session, within};

/// Runs `sql` on `db`, and `meanwhile` once that waits for a lock.
fn blocked(server: &Server, db: &mut Session, sql: &str, meanwhile: impl FnOnce()) -> String {
    let pid = db.pid;
    std::thread::scope(|scope| {
        let answer = scope.spawn(|| db.ask(sql));
        let watcher = &mut server.session();
        within(60, || watcher.sees_waiting(pid));
        meanwhile();
        answer.join().unwrap()
    })
}

#[test]
fn a_concurrent_update_is_rechecked() {
    let results = alike(&[], |server, db| {
        let other = &mut server.session();
        let mut results = Vec::new();
        for change in ["b = b + 100", "a = -a", "k = k + 300"] {
            for (row, sql) in [
                "update t set s = 'mine' where a = $ returning *",
                "select * from t where a = $ for update",
                "delete from t where a in ($, $ + 400) returning *",
                "update t set s = u.s from t u where t.a = $ and u.a = t.a + 1 returning t.*",
            ]
            .into_iter()
            .zip(results.len()..)
            .map(|(sql, case)| (510 + 5 * case, sql))
            {
                other.run(&format!("begin; update t set {change} where a = {row}"));
                results.push(blocked(server, db, &sql.replace('$', &row.to_string()), || {
                    other.run("commit")
                }));
            }
        }
        assert!(!server.has_our_code() || db.counter("lazy_scans.stock_recheck") >= 20);
        results
    });
    assert_eq!([&results[0], &results[4]], ["510|510|106|mine", ""]);
    assert!(results[8].starts_with("40001"), "{results:?}");
}

#[test]
fn a_scan_that_found_nothing_still_causes_a_serialization_failure() {
    let results = alike(&[], |server, db| {
        let other = &mut server.session();
        let mut results = Vec::new();
        for index in ["btree (a)", "hash (a)"] {
            db.run(&format!("drop index t_a_idx; create index t_a_idx on t using {index}"));
            let begin = "begin isolation level serializable; select * from t where a =";
            db.run(&format!("{begin} -1"));
            other.run(&format!("{begin} -2"));
            db.run("insert into t values (700, -2)");
            other.run("insert into t values (1200, -1)");
            results.extend([db.ask("commit"), other.ask("commit")]);
            db.run("delete from t where a = -2");
        }
        results
    });
    assert!(
        results[0].is_empty() && results[1].starts_with("40001") && results[3].starts_with("40001"),
        "{results:?}"
    );
}

#[test]
fn ddl_waits_for_an_open_cursor() {
    let results = alike(&[], |server, db| {
        let mut results = Vec::new();
        for ddl in [
            "alter table t detach partition t15 concurrently",
            "reindex index t16_a_idx",
            "reindex index concurrently t16_a_idx",
            "truncate t17",
            "alter table t drop column b",
        ] {
            db.run("begin; declare c no scroll cursor for select a, s from t where a in (250, 1550, 1650, 1750); fetch c");
            let other = &mut server.session();
            let done = blocked(server, other, ddl, || results.push(db.ask("fetch all c; commit")));
            results.push(done);
        }
        // These need no lock that the cursor blocks, and rebuild the relcache entries under it.
        db.run(
            "begin; declare c no scroll cursor for select * from t where a in (250, 1850); fetch c",
        );
        server.session().run("alter table t18 set (fillfactor = 50); analyze t; alter index t18_a_idx rename to other");
        results.push(db.ask("select from t0 limit 0; fetch all c; commit"));
        results
    });
    assert_eq!(results[0], "1550|row 1550\n1650|row 1650\n1750|row 1750");
    assert_eq!(results[10], "1850|1850|row 1850");
}

#[test]
fn cancels_and_errors_in_mid_scan_leave_nothing_behind() {
    let results = alike(&[], |server, db| {
        let other = &mut server.session();
        other.run("select pg_advisory_lock(1500)");
        let token = db.client.cancel_token();
        let wait = "select pg_advisory_xact_lock(a) from t where a in (250, 1500, 1900)";
        let mut results = vec![blocked(server, db, wait, || token.cancel_query(NoTls).unwrap())];
        results.extend(answers(db, &[
            "select 1 / (a - 1500) from t where a in (250, 1500, 1900)",
            "select a from t where a in (250, 1500) and 1 / (k - 1500) = 0",
            "set statement_timeout = 300;
             select count(*) from generate_series(1, 1000000) i, lateral (select from t where a = -i offset 0) s",
            "reset statement_timeout",
            "do $$ begin for n in 1..19 loop
                 begin perform 1 / (a - n * 100) from t where a in (50, n * 100); exception when division_by_zero then end;
             end loop; end $$",
            "begin; declare c no scroll cursor for select 1 / (a - 1500) from t where a in (250, 900, 1500); fetch c",
            "savepoint s; fetch c; release s; savepoint s; fetch c",
            "rollback to s; close c; truncate t; commit",
            "select current_user, count(*) from pg_locks where pid = pg_backend_pid()",
        ]));
        results
    });
    let states: Vec<_> = results.iter().map(|it| it.split(':').next().unwrap()).collect();
    assert_eq!(
        states,
        ["57014", "22012", "22012", "57014", "", "", "0", "22012", "", "postgres|2"]
    );
}
