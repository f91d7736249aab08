//! What the table allocates, and what it does when it cannot.
#![cfg(not(loom))]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use pg_amapi_table::Table;

thread_local! {
    /// How many more allocations this thread is granted.
    static BUDGET: Cell<usize> = const { Cell::new(usize::MAX) };
}

struct Rationed;

// SAFETY: It passes each request to the system's allocator or refuses it.
unsafe impl GlobalAlloc for Rationed {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some(left) = BUDGET.get().checked_sub(1) else {
            return std::ptr::null_mut();
        };
        BUDGET.set(left);
        // SAFETY: `alloc` has taken this block from the system's allocator, with this layout.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: `alloc` got the pointer from there.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Rationed = Rationed;

fn with_budget<T>(allocations: usize, work: impl FnOnce() -> T) -> T {
    BUDGET.set(allocations);
    let result = work();
    BUDGET.set(usize::MAX);
    result
}

#[test]
fn new_keys_in_every_epoch_need_no_more_memory() {
    let table = Table::new();
    table.insert(table.epoch(), 0, 0);
    let refill = |key| {
        table.invalidate();
        table.insert(table.epoch(), key, key) && table.get(key) == Some(key)
    };
    assert!(with_budget(0, || (0..100_000).all(refill)));
}

#[test]
fn a_table_that_could_not_grow_stays_usable() {
    for budget in 0..6 {
        let table = Table::new();
        let fill = |key: &u32| table.insert(table.epoch(), *key, *key);
        let stored = with_budget(budget, || (0..1_000).take_while(fill).count()) as u32;
        assert!(stored < 1_000);
        assert!((0..stored).all(|key| table.get(key) == Some(key)));
        assert_eq!(table.get(stored), None);
        assert!((stored..1_000).all(|key| fill(&key)));
    }
}
