//! A cursor outlives what its plan does not lock, whichever session changes that.

use super::{alike, answers, borrowing, only};

const KINDS: [&str; 3] = ["indexscan", "bitmapscan", "seqscan"];
const ROWS: &str = "from t where a in (1, 1001, 1901)";

#[test]
fn an_object_may_be_dropped_or_changed_between_fetches() {
    // How the object is made, what the cursor returns, the change, and how to clean up.
    let cases = [
        ("domain d as int", "k::d", "drop domain d", ""),
        (
            "domain d as int check (value > 0)",
            "k::d",
            "alter domain d add check (value < 5)",
            "drop domain d",
        ),
        ("domain d as int[]", "(array[k]::d)[1]", "drop domain d", ""),
        ("type c as (i int)", "(array[row(k)::c])[1].i", "alter type c rename to e", "drop type e"),
        (
            "function f(int) returns int language internal stable as 'int4abs'",
            "f(k)",
            "drop function f",
            "",
        ),
        (
            "function f(int) returns int language internal stable as 'int4abs'",
            "f(k)",
            "create or replace function f(int) returns int language internal stable as 'int4um'",
            "drop function f",
        ),
        (
            "operator === (leftarg = int, rightarg = int, function = int4pl)",
            "k === 0",
            "drop operator === (int, int)",
            "",
        ),
        ("collation c (locale = 'C')", "substr(s collate c, 5)", "drop collation c", ""),
    ];
    let results = alike(&[], |server, db| {
        let (other, mut results) = (&mut server.session(), Vec::new());
        for ((object, value, change, cleanup), kind) in
            cases.into_iter().flat_map(|it| KINDS.map(|kind| (it, kind)))
        {
            for by_other in [false, true] {
                other.run(&format!("create {object}"));
                db.run(&format!("{} begin", only(kind)));
                let query = format!("select v::int from (select {value} v {ROWS} offset 0) s");
                let first = borrowing(
                    server,
                    db,
                    &format!("declare c no scroll cursor for {query}; fetch c"),
                    19,
                );
                if by_other {
                    other.run(change)
                } else {
                    db.run(change)
                }
                // Taking a new lock has the session notice the change.
                results.push(format!(
                    "{first}\n{}",
                    db.ask("lock table pg_am in access share mode; fetch all c")
                ));
                db.run(&format!("commit; {cleanup}"));
            }
        }
        results
    });
    assert!(results.iter().all(|rows| rows == "1\n1001\n1901"), "{results:?}");
}

#[test]
fn a_column_may_be_dropped_with_its_collation_between_fetches() {
    let results = alike(&[], |server, db| {
        db.run(
            "create collation plain (locale = 'C'); alter table t add note text collate plain;
             update t set note = 'n' || k",
        );
        let mut results = Vec::new();
        let queries =
            ["note", "upper(note)", "*", "a"].map(|target| format!("select {target} {ROWS}"));
        for (query, kind) in queries.iter().flat_map(|it| KINDS.map(|kind| (it, kind))) {
            db.run(&format!("{} begin", only(kind)));
            borrowing(server, db, &format!("declare c no scroll cursor for {query}; fetch c"), 19);
            // The second command has the old descriptors freed, unless they are pinned.
            results
                .push(db.ask("drop collation plain cascade; select from t limit 0; fetch all c"));
            db.run("rollback");
        }
        results
    });
    assert_eq!(
        [&results[0], &results[3], &results[9]],
        ["n1001\nn1901", "N1001\nN1901", "1001\n1901"]
    );
}

#[test]
fn each_descriptor_is_pinned_from_the_start_to_the_end_or_the_error() {
    let results = alike(&[], |_, db| {
        let pins = "select descriptor_pins('t15')";
        let declare = "begin; declare c no scroll cursor for select 1 / (a - 1200) from t where a in (1, 1200, 1500)";
        answers(
            db,
            &[
                pins,
                declare,
                pins,
                "close c",
                pins,
                "commit",
                declare,
                "fetch all c",
                "rollback",
                pins,
            ],
        )
    });
    assert_eq!([0, 2, 4, 9].map(|step| &results[step]), ["1", "2", "1", "1"]);
}

#[test]
fn a_cursor_that_scrolls_returns_the_same_rows_each_way() {
    let results = alike(&[], |server, db| {
        let moves = "fetch all c; fetch backward 2 c; fetch c; fetch backward all c; fetch last c; fetch first c";
        let each = |kind| {
            let sql = format!(
                "{} begin; declare c scroll cursor for select k + 1 {ROWS}; {moves}; commit",
                only(kind)
            );
            borrowing(server, db, &sql, 19).replace('\n', " ")
        };
        KINDS.map(each).into()
    });
    assert!(
        results.iter().all(|it| it == "2 1002 1902 1902 1002 1902 1002 2 1902 2"),
        "{results:?}"
    );
}
