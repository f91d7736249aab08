//! Under a limit on memory, a statement that succeeds on stock succeeds here.

use super::clock::Clock;
use super::{KEEP, LARGE, SMALL, at_once, servers};
use crate::harness::{Server, Session};

/// The first grows one block, the second has small ones and then a large one, and the third only small ones.
const STATEMENTS: [&str; 3] = [
    "select cardinality(array_agg(repeat('x', 100) || g)) from (select generate_series(1, 100000) g) x",
    "do $$ begin for n in 1..6 loop perform scatter(20000); end loop; perform octet_length(repeat(repeat('x', 100), 400000 + random(0, 0))); end $$",
    "select scatter(30000)",
];

/// Leaves the backend so many more MB of `data`, as `ulimit -d` counts, or of `as`, as `ulimit -v` does.
fn limit(db: &mut Session, resource: &str, megabytes: u64) {
    let status = testbed::kernel::process(db.pid).unwrap().status().unwrap();
    let used = if resource == "data" { status.vmdata } else { status.vmsize }.unwrap();
    let bytes = (used << 10) + (megabytes << 20);
    db.run(&format!(
        "copy (select where false) to program 'prlimit --pid {} --{resource}={bytes}'",
        db.pid
    ));
}

fn successes(server: &Server, resource: &str, megabytes: u64, sql: &str) -> usize {
    let db = &mut server.session();
    limit(db, resource, megabytes);
    let answers = [(); 7].map(|()| db.ask(sql));
    assert!(answers.iter().all(|it| !it.contains(": ") || it.starts_with("53200")), "{answers:?}");
    answers.iter().filter(|it| !it.contains(": ")).count()
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn what_succeeds_on_stock_under_any_limit_succeeds() {
    let servers = servers(|_| {});
    for sql in STATEMENTS {
        let mut outcomes = Vec::new();
        for (resource, megabytes) in ["data", "as"].into_iter().cycle().zip((20..80).step_by(5)) {
            let counts = at_once(&servers, |server| successes(server, resource, megabytes, sql));
            assert!(
                counts[1..].iter().all(|&it| it >= counts[0]),
                "{resource} {megabytes}, {sql}: {counts:?}"
            );
            outcomes.push(counts[0]);
        }
        assert!(outcomes.contains(&0) && outcomes.contains(&7), "{sql}: {outcomes:?}");
    }
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn a_far_limit_allows_a_share_and_a_near_one_nothing() {
    let clock = Clock::new();
    for server in &servers(|it| clock.give_to(it))[1..] {
        let db = &mut server.session();
        db.run("create extension pg_amapi");
        limit(db, "data", 1500);
        clock.repeat(db, LARGE, 20);
        assert!((1..=16 << 20).contains(&db.counter("keep_memory.kept_bytes")));

        limit(db, "data", 500);
        clock.repeat(db, SMALL, 100);
        assert_eq!(db.counter("keep_memory.kept_bytes"), 0);
        db.expect(
            KEEP,
            "f|less than 1 GB is left under ulimit -d, ulimit -v or vm.overcommit_memory = 2",
        );
    }
}
