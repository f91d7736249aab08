//! PostgreSQL's regression and isolation suites, and those of PL/pgSQL and postgres_fdw, with a feature on that changes plans.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use testbed::build::Builder;
use testbed::process::Run;
use testbed::series::Selection;

use super::Suite;
use super::regress::Tree;

/// Each suite's directory, and where it leaves its output.
const SUITES: [(&str, &str); 4] = [
    ("src/test/regress", "."),
    ("src/test/isolation", "output_iso"),
    ("src/pl/plpgsql/src", "."),
    ("contrib/postgres_fdw", "."),
];

/// A feature that changes plans.
pub struct Variant {
    name: &'static str,
    settings: &'static str,
    /// `tests/NAME-differences.txt`, which has the tests whose output differs, each with how many of its statements do, and why.
    expected: &'static str,
}

pub const PRUNED: Variant = Variant {
    name: "pruned",
    settings: "pg_amapi.prune_early = on\n",
    expected: include_str!("../../../tests/pruned-differences.txt"),
};

pub const FORCED: Variant = Variant {
    name: "forced",
    settings: "pg_amapi.partition_scan = on\npg_amapi.debug_force_partition_scan = on\n",
    expected: include_str!("../../../tests/forced-differences.txt"),
};

impl Suite<'_> {
    /// Passes if only the listed tests differ, and only in what `EXPLAIN` or `pg_locks` shows.
    pub fn regress_with(&self, builder: Builder, variant: &Variant) -> Result<()> {
        let (tree, name) = (Tree::copy(builder, &Selection::default())?, variant.name);
        let settings = tree.path().join("variant.conf");
        fs::write(&settings, variant.settings)?;
        let (mut found, mut diffs) = (BTreeSet::new(), String::new());
        for (suite, output) in SUITES {
            let log = self.cache.log(name)?;
            let mut make = tree.make("check")?;
            make.args(["-C", suite]).env("TEMP_CONFIG", &settings);
            let outcome = log.step(&format!("running {suite}, {name}"), &mut make);
            let text = log.text()?;
            // A suite whose output differs fails, but it must have run to its end.
            if !text.lines().any(|line| line.starts_with("1..")) || text.contains("exited with") {
                return outcome.context("the suite did not finish");
            }
            let failed = text.lines().filter(|line| line.starts_with("not ok"));
            for test in failed.filter_map(|line| line.split_whitespace().nth(4)) {
                let dir = tree.path().join(suite);
                let result = dir.join(output).join(format!("results/{test}.out"));
                let count = differences(&dir.join(format!("expected/{test}.out")), &result)?;
                found.insert(format!("{test} {count}"));
            }
            diffs +=
                &fs::read_to_string(tree.path().join(suite).join(output).join("regression.diffs"))
                    .unwrap_or_default();
        }
        tree.check_logs()?;
        let listed = variant.expected.lines().filter(|line| line.starts_with(char::is_alphabetic));
        let listed: BTreeSet<_> = listed.map(String::from).collect();
        ensure!(
            found == listed,
            "{diffs}\n{found:?} differ, but tests/{name}-differences.txt has {listed:?}"
        );
        Ok(())
    }
}

/// How many statements have other output. It is an error if one does not show a plan or locks.
fn differences(expected: &Path, result: &Path) -> Result<usize> {
    let mut diff = Command::new("sh");
    diff.args(["-c", "diff \"$@\" || [ $? = 1 ]", "sh", "--unchanged-group-format="]);
    diff.args([
        "--changed-group-format=%de %dl\n",
        "--old-group-format=%de %dl\n",
        "--new-group-format=%de %de\n",
    ]);
    let text = fs::read_to_string(expected)?;
    let lines: Vec<_> = text.lines().collect();
    let mut statements = BTreeSet::new();
    for range in diff.args([expected, result]).read()?.lines() {
        for last in range.split(' ') {
            let statement = statement_before(&lines[..last.parse()?]);
            let shown = statement.1.to_lowercase();
            ensure!(
                shown.contains("explain") || shown.contains("pg_locks"),
                "{}: {shown}",
                result.display()
            );
            statements.insert(statement.0);
        }
    }
    Ok(statements.len())
}

/// The line at which the last statement in psql's output ends, and its text.
fn statement_before(lines: &[&str]) -> (usize, String) {
    let is_end =
        |line: &str| line.split("--").next().is_some_and(|it| it.trim_end().ends_with(';'));
    let end = lines.iter().rposition(|line| is_end(line)).unwrap_or(0);
    let earlier = lines[..end].iter().rposition(|line| line.is_empty() || is_end(line));
    (end, lines[earlier.map_or(0, |it| it + 1)..=end].join("\n"))
}

#[test]
fn a_difference_in_rows_is_refused() {
    let dir = tempfile::tempdir().unwrap();
    let output = "explain\n  select 1;\n Result\n(1 row)\n\nselect 1;\n 1\n(1 row)\n";
    let [expected, result] = ["expected", "result"].map(|name| dir.path().join(name));
    fs::write(&expected, output).unwrap();
    for (old, new, count) in
        [("Result", "Append\n Result", Some(1)), ("\n 1\n", "\n 2\n", None), ("\n 1\n", "\n", None)]
    {
        fs::write(&result, output.replace(old, new)).unwrap();
        assert_eq!(differences(&expected, &result).ok(), count, "{new}");
    }
}
