//! The pages that users read.

use std::fs;

use testbed::project_dir;

use crate::harness::Build;

/// Each page's name and text, but for those for contributors.
fn pages() -> Vec<(String, String)> {
    let docs = fs::read_dir(project_dir().join("docs")).unwrap().map(|it| it.unwrap().path());
    let paths = docs.chain([project_dir().join("README.md")]);
    let named = paths.map(|it| (it.file_name().unwrap().to_string_lossy().into_owned(), it));
    let is_users =
        |name: &str| name.ends_with(".md") && !["design.md", "hacking.md"].contains(&name);
    named
        .filter(|it| is_users(&it.0))
        .map(|(name, path)| (name, fs::read_to_string(path).unwrap()))
        .collect()
}

/// The statements of a page's `sql` blocks, and those after a psql prompt.
fn statements(page: &str) -> impl Iterator<Item = &str> {
    let blocks = page.split("```sql\n").skip(1).map(|it| it.split("```").next().unwrap());
    let prompted = page.split("\n=> ").skip(1).map(|it| it.split(';').next().unwrap());
    blocks.flat_map(|it| it.split(';')).chain(prompted).filter(|it| !it.trim().is_empty())
}

#[test]
fn their_sql_runs() {
    let server =
        Build::Patched.start_with(|it| it.set("shared_preload_libraries", "pg_stat_statements"));
    server.session().run("create database shop");
    server.session().run(
        "create extension pg_amapi; create extension pg_stat_statements; create role checkout;
         create table event (id int8, at timestamptz) partition by range (at); create table event_1 partition of event default;
         create table token (id uuid) partition by list (id); create table token_1 partition of token default;
         create index on event (id); create index on token (id); insert into event values (1, now()); insert into token values (uuidv4());
         set enable_seqscan = off; select from event where id = 1; select from token where id = (select uuidv4())",
    );
    server
        .session()
        .expect("select count(*) from pg_amapi_key_ranges where key_column = 'id'", "2");
    let mut count = 0;
    for (_, page) in pages() {
        let db = &mut server.session();
        count += statements(&page).map(|sql| db.run(sql)).count();
    }
    assert!(count > 20, "{count}");
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "runs no server")]
fn they_have_under_ten_thousand_words_besides_the_tables_of_figures() {
    let words = |(name, page): &(String, String)| {
        let lines =
            page.lines().filter(|line| name != "benchmarks.md" || !line.starts_with(['|', '<']));
        lines.flat_map(str::split_whitespace).count()
    };
    let total: usize = pages().iter().map(words).sum();
    assert!(total < 10_000, "{total}");
}
