//! Which scans are lazy, and what lazy siblings must not share.

use super::{TABLE, alike, answers};
use crate::harness::Build;

#[test]
fn the_documented_exceptions_are_not_lazy() {
    let server = Build::Patched.start();
    server.session().run(&format!(
        "{TABLE}; create extension pg_amapi;
         create function mine(int) returns int language internal immutable as 'int4abs';
         alter table t add n name; create index on t (n);
         create index on t using gist (point(a, 0))"
    ));
    let db = &mut server.session();
    let lookup = "from t where a = 1500";
    for (lazy, exception) in [
        (
            format!("declare c no scroll cursor for select a {lookup}"),
            format!("declare c scroll cursor for select a {lookup}"),
        ),
        (
            format!("select a {lookup}"),
            format!("set local debug_parallel_query = on; select a {lookup}"),
        ),
        (
            "select a from t where point(a, 0) <@ box '1, 1, -1, -1'".into(),
            "select a from t order by point(a, 0) <-> point(0, 0) limit 1".into(),
        ),
        ("select a from t where n = 'n'".into(), "select n from t where n = 'n'".into()),
        (format!("select abs(b) {lookup}"), format!("select mine(b) {lookup}")),
        (format!("select a {lookup} and b > 0"), format!("select a {lookup} and b > (select b)")),
        (format!("select b > 0 {lookup}"), format!("select case when b > 0 then 1 end {lookup}")),
        (format!("select b::int8 {lookup}"), format!("select b::text {lookup}")),
        (format!("select * {lookup}"), format!("select t {lookup}")),
    ] {
        let deferred = [&lazy, &exception].map(|sql| {
            let sql = format!("begin; set local max_parallel_workers = 0; {sql}; rollback");
            db.counted(["lazy_scans.deferred"], &sql)[0]
        });
        assert_eq!(deferred, [19, 0], "{lazy}\n{exception}");
    }
}

#[test]
fn explaining_a_cached_plan_locks_no_index() {
    let results = alike(&[], |_, db| {
        db.run("prepare q as select * from t where a = 1500; execute q");
        db.run("begin; explain execute q");
        let locks =
            "select count(*) from pg_locks where relation::regclass::text like 't%\\_a\\_idx'";
        answers(db, &[locks, "execute q", locks])
    });
    assert_eq!([&results[0], &results[2]], ["0", "20"]);
}

#[test]
fn a_sibling_may_have_an_initplan_of_its_own() {
    let results = alike(&[], |_, db| {
        let keys = [(1, "150"), (2, "(select 250)"), (3, "350")];
        let branches =
            keys.map(|(n, key)| format!("(select a from t{n} where a = {key} offset 0)"));
        answers(db, &[&branches.join(" union all ")])
    });
    assert_eq!(results, ["150\n250\n350"]);
}

#[test]
fn a_row_comparison_is_each_siblings_own() {
    let results = alike(&["plan_cache_mode=force_generic_plan"], |_, db| {
        // A btree rewrites a key in place to suit its column's direction.
        db.run(
            "do $$ begin for n in 0..19 loop
                 execute format('create index on t%s (b %2$s, k %2$s)', n, case n % 2 when 0 then 'desc' end);
             end loop; end $$;
             prepare q(int, int) as select count(s) from t where (b, k) > ($1, $2)",
        );
        answers(db, &["select count(s) from t where (b, k) > (6, 1000)", "execute q(6, 1000)"])
    });
    assert_eq!(results, ["142", "142"]);
}

#[test]
fn a_computed_key_lasts_while_siblings_compute_theirs() {
    let results = alike(&[], |_, db| {
        // A btree reads its keys again for each page.
        db.run(
            "create table w as select i::text from generate_series(1000, 9999) i;
             create index on w (i); analyze w",
        );
        let branch = |end| format!("(select i from w where i < concat({end}) order by i)");
        let branches = [3000, 5000, 9000].map(branch).join(" union all ");
        let merged = format!("select count(*) from ({branches} order by i) s");
        assert!(db.ask(&format!("explain {merged}")).contains("Merge Append"));
        answers(db, &[&merged])
    });
    assert_eq!(results, ["14000"]);
}
