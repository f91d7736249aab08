//! The scripts of `tests/cases`, each of which needs something that siblings share to be handled with care.

use crate::harness::on_both;

/// Asserts what psql prints, or a part of the error that stops it.
fn assert_case(name: &str, expected: Result<&str, &str>) {
    on_both(|server, _| {
        let output = server.run_case(name);
        match expected {
            Ok(rows) => assert_eq!(output.unwrap(), rows),
            Err(words) => assert!(output.unwrap_err().contains(words)),
        }
    });
}

#[test]
fn a_scan_that_converts_a_name_does_not_lend() {
    assert_case("name-lender", Ok("1|name1\n2|name2\n3|name3\n4|name4\n5|name5\n6|name6"));
}

#[test]
fn a_query_may_run_while_a_nested_append_starts() {
    assert_case("nested-query", Ok("20\n20"));
}

#[test]
fn a_rows_collations_count() {
    assert_case("row-collation", Err("could not determine which collation to use"));
}

#[test]
fn a_c_function_finds_its_own_table_in_its_call() {
    assert_case("own-table", Ok("3\n3\n3\na\nb"));
}
