//! What a server's log must not have: a crash, a failed assertion or a leaked resource.

/// What Valgrind is told to print before each of its errors.
pub const VALGRIND_ERROR: &str = "VALGRIND-ERROR";

/// What is added to the log of a server that is ended at its deadline.
pub const OVERDUE: &str = "the server was still in use at its deadline";

/// In the words of PostgreSQL 15 to 18.
const SIGNS: [&str; 19] = [
    "pg_amapi panicked",
    OVERDUE,
    ") was terminated by signal",
    "terminating any other active server processes",
    "PANIC:  ",
    "TRAP: ",
    VALGRIND_ERROR,
    "WARNING:  problem in ",
    "WARNING:  detected write past chunk end",
    "WARNING:  resource was not closed",
    "WARNING:  leak",
    "reference leak: ",
    "refcount leak: ",
    "temporary file leak: ",
    "not closed at end-of-transaction",
    " still active",
    "left non-empty SPI stack",
    "you don't own a lock",
    "registered snapshots seem to remain",
];

/// The first line that tells of a fault, with some that follow it.
pub fn find(log: &str) -> Option<String> {
    let rest = log.lines().skip_while(|line| !SIGNS.iter().any(|sign| line.contains(sign)));
    Some(rest.take(20).collect::<Vec<_>>().join("\n")).filter(|lines| !lines.is_empty())
}

/// For a destructor: panics if there is a fault, or only prints that if the thread is panicking already.
pub fn assert_none(log: &str) {
    match find(log) {
        Some(fault) if std::thread::panicking() => println!("{fault}"),
        Some(fault) => panic!("the server has logged a fault:\n{fault}"),
        None => {}
    }
}
