//! Each side stops in the middle of its step, while the other takes a whole one.

use super::{is_locked, locks, reader, start};
use crate::harness::{Build, while_paused};

#[test]
#[cfg_attr(
    not(feature = "test-assertions"),
    ignore = "needs injection points; the part `scans` runs it"
)]
fn a_strong_locker_finds_a_lock_as_soon_as_it_is_granted() {
    let server = start(Build::Patched, &[]);
    let (db, other) = (&mut reader(&server), &mut server.session());
    let answer = while_paused(&server, db, "bulk-locks-granted", "execute one(5)", || {
        assert!(is_locked(other, "p5"));
    });
    assert_eq!(answer, "5");
    assert!(!is_locked(other, "p5"));
}

#[test]
#[cfg_attr(
    not(feature = "test-assertions"),
    ignore = "needs injection points; the part `scans` runs it"
)]
fn a_lock_that_comes_or_moves_during_the_transfer_is_not_missed() {
    let server = start(Build::Patched, &[]);
    for (before, during, is_held) in [
        ("begin", "execute one(1)", true),
        ("begin; execute one(1)", "execute every(1)", true),
        ("begin; execute one(1)", "select from p5", true),
        ("begin; execute one(1); execute one(1)", "select unlock_relation('p5', 1)", true),
        ("begin; execute one(1)", "select unlock_relation('p5', 1)", false),
        ("begin; execute one(1)", "commit", false),
        ("begin; execute one(1)", "commit; begin; execute one(1)", true),
        ("begin; execute one(1)", "prepare transaction 'last'", true),
    ] {
        let (db, other) = (&mut reader(&server), &mut server.session());
        db.run(before);
        let strong = "begin; lock p5 nowait";
        let answer = while_paused(&server, other, "bulk-locks-transfer", strong, || db.run(during));
        assert_eq!(answer.starts_with("55P03"), is_held, "{before}; {during}: {answer}");
        other.run("rollback");
        db.run("rollback");
    }
}

#[test]
#[cfg_attr(
    not(feature = "test-assertions"),
    ignore = "needs injection points; the part `scans` runs it"
)]
fn pg_locks_lists_a_lock_once_though_it_moves_meanwhile() {
    let server = start(Build::Patched, &[]);
    let (db, other) = (&mut reader(&server), &mut server.session());
    db.run("begin; execute one(1)");
    let count =
        format!("select count(*) from pg_locks where pid = {} and relation >= 16384", db.pid);
    let answer = while_paused(&server, &mut server.session(), "bulk-locks-listed", &count, || {
        assert!(is_locked(other, "p5"));
        db.run("lock p6 in access share mode");
    });
    assert_eq!([answer, locks(other, Some(db.pid)).len().to_string()], ["14"; 2]);
}
