//! The table of access methods.

use loom::sync::Arc;
use loom::sync::atomic::{AtomicU32, Ordering::Relaxed};
use loom::thread;
use pg_amapi_table::Table;

/// Runs `other` in a second thread while `this` runs, on a table that `setup` has filled.
fn race(setup: &'static [u32], other: fn(&Table<u32>), this: fn(&Table<u32>)) {
    loom::model(move || {
        let table = Arc::new(Table::new());
        setup.iter().for_each(|&key| put(&table, key));
        let shared = table.clone();
        let thread = thread::spawn(move || other(&shared));
        this(&table);
        thread.join().unwrap();
    });
}

fn put(table: &Table<u32>, key: u32) {
    table.insert(table.epoch(), key, key + 100);
}

fn check(table: &Table<u32>, key: u32) {
    assert!(table.get(key).is_none_or(|value| value == key + 100));
}

#[test]
fn an_entry_is_complete_when_seen() {
    race(&[], |table| put(table, 0), |table| check(table, 0));
}

#[test]
fn growth_hides_no_entry() {
    race(&[1], |table| put(table, 2), |table| assert_eq!(table.get(1), Some(101)));
}

#[test]
fn a_reused_slot_is_never_read_as_its_old_key() {
    // Keys 1 and 4 start their probes at the same one of two slots.
    let reuse = |table: &Table<u32>| {
        table.invalidate();
        put(table, 4);
    };
    race(&[1], reuse, |table| check(table, 1));
    race(&[1], reuse, |table| check(table, 4));
}

#[test]
fn two_writers_do_not_mix_their_entries() {
    let write_and_read = |table: &Table<u32>| {
        put(table, 4);
        check(table, 1);
        check(table, 4);
    };
    race(&[], |table| put(table, 1), write_and_read);
}

#[test]
fn a_fill_never_outlives_the_change_that_it_missed() {
    loom::model(|| {
        let state = Arc::new((Table::new(), AtomicU32::new(0)));
        let shared = state.clone();
        let filler = thread::spawn(move || {
            let (table, source) = &*shared;
            table.insert(table.epoch(), 1, source.load(Relaxed));
        });
        let (table, source) = &*state;
        source.store(1, Relaxed);
        table.invalidate();
        filler.join().unwrap();
        assert_ne!(table.get(1), Some(0));
    });
}
