//! A backend's own table of locks, which the server reads through twice as each transaction ends.
//!
//! That table only grows. So after one query that locks every partition, each later transaction pays for
//! all its buckets, however little it locks.

use pg::Local;

/// A table that has never had so many entries is quickly read.
const LARGE: usize = 256;
/// A transaction is small if it fills no more than one in so many of the most entries.
const SMALL: usize = 8;
const MOST_PATIENCE: usize = 1 << 16;

static MOST_ENTRIES: Local<usize> = Local::new(0);
static SMALL_IN_A_ROW: Local<usize> = Local::new(0);
/// So many small transactions have the table made anew. It doubles each time, since growing costs too.
static PATIENCE: Local<usize> = Local::new(1);
/// How many entries the last transaction has left behind unused.
static SPARED: Local<usize> = Local::new(0);

/// A transaction ends with so many entries.
pub fn ending(entries: usize) {
    let most = MOST_ENTRIES.get().max(entries);
    let is_small = most >= LARGE && entries * SMALL <= most;
    MOST_ENTRIES.set(most);
    SMALL_IN_A_ROW.set(if is_small { SMALL_IN_A_ROW.get() + 1 } else { 0 });
    SPARED.set(0);
}

/// Whether the table is to be replaced once it is empty. No unused entry may stay in it then.
pub fn is_too_large() -> bool {
    SMALL_IN_A_ROW.get() >= PATIENCE.get()
}

/// An unused entry stays for the next transaction.
pub fn count_spare() {
    SPARED.set(SPARED.get() + 1);
}

/// Whether all of so many entries are unused ones that this transaction has just left.
pub fn has_only_spares(entries: usize) -> bool {
    entries == SPARED.get()
}

/// A transaction begins, and may put the unused entries to use.
pub fn beginning() {
    SPARED.set(0);
}

/// The table has been replaced with a new one.
pub fn replaced() {
    MOST_ENTRIES.set(0);
    SMALL_IN_A_ROW.set(0);
    PATIENCE.set(MOST_PATIENCE.min(PATIENCE.get() * 2));
}
