//! Merges the rows of several streams, as a MergeAppend does.

use core::cell::Cell;
use core::ffi::{c_int, c_void};
use core::mem::zeroed;
use core::ptr::{self, null_mut};

use pg::memory::Growing;
use pg::sys::{self, Datum, SortSupportData, TupleTableSlot};

use super::Scan;

/// # Invariants
///
/// `heap` has the numbers of cursors that are at a row, and has room for one for each leaf.
#[derive(Clone, Copy)]
pub struct Merge<'q> {
    heap: *mut sys::binaryheap,
    comparer: &'q Comparer<'q>,
}

struct Comparer<'q> {
    keys: *mut [SortSupportData],
    /// Each cursor's slot.
    rows: &'q [Cell<*mut TupleTableSlot>],
}

impl<'q> Merge<'q> {
    pub fn new(scan: &Scan<'q>) -> Self {
        let context = scan.context;
        let mut keys = Growing::new(context, scan.plan.sort_keys.len());
        for key in scan.plan.sort_keys {
            keys.push(SortSupportData {
                ssup_cxt: context.as_ptr(),
                ssup_collation: key.collation,
                ssup_nulls_first: key.nulls_first,
                ssup_attno: key.column,
                // SAFETY: The other fields are flags, pointers and optional functions.
                ..unsafe { zeroed() }
            });
        }
        let keys = keys.into_slice();
        for (support, key) in keys.iter_mut().zip(scan.plan.sort_keys) {
            // SAFETY: The operator is a btree's "less" or "greater".
            unsafe { sys::PrepareSortSupportFromOrderingOp(key.operator, support) };
        }
        let rows = context.collect(scan.survivors.iter().map(|_| Cell::new(null_mut())));
        let comparer = &*context.alloc(Comparer { keys, rows });
        let argument = ptr::from_ref(comparer).cast_mut().cast();
        // SAFETY: The comparer lasts as long as the heap, since both are in the query's context, which is the current one.
        let heap = unsafe {
            sys::binaryheap_allocate(comparer.rows.len() as c_int, Some(compare), argument)
        };
        Self { heap, comparer }
    }

    pub fn reset(&mut self) {
        // SAFETY: The heap is ours.
        unsafe { sys::binaryheap_reset(self.heap) };
    }

    /// The number of the cursor that is at the least row.
    pub fn first(&self) -> Option<usize> {
        // SAFETY: The heap is ours, and has a first element unless it is empty.
        unsafe { ((*self.heap).bh_size > 0).then(|| sys::binaryheap_first(self.heap)) }
    }

    /// Adds a cursor that has come to its first row.
    ///
    /// # Safety
    ///
    /// `row` is that cursor's slot. The cursor is not moved on unless it is the first, and then `update_first` is called.
    pub unsafe fn add(&mut self, number: usize, row: *mut TupleTableSlot) {
        self.comparer.rows[number].set(row);
        // SAFETY: There are no more cursors than leaves, and each one in the heap is at a row.
        unsafe { sys::binaryheap_add(self.heap, number) }
    }

    /// For when the first cursor has been moved on.
    ///
    /// # Safety
    ///
    /// There is such a cursor, and `has_row` says whether it is at a row.
    pub unsafe fn update_first(&mut self, has_row: bool) {
        // SAFETY: Each cursor that stays in the heap is at a row.
        unsafe {
            if has_row {
                sys::binaryheap_replace_first(self.heap, sys::binaryheap_first(self.heap));
            } else {
                sys::binaryheap_remove_first(self.heap);
            }
        }
    }
}

/// The heap puts its greatest first, so the order is reversed.
///
/// # Safety
///
/// `comparer` is a `Comparer`, and the others are the numbers of cursors that are at a row.
unsafe extern "C" fn compare(a: Datum, b: Datum, comparer: *mut c_void) -> c_int {
    // SAFETY: Each row has the sort keys' columns.
    unsafe {
        let Comparer { keys, rows } = &*comparer.cast();
        let (a, b) = (&*rows[a].get(), &*rows[b].get());
        for key in &mut **keys {
            let n = key.ssup_attno as usize - 1;
            let order = sys::amapi_shim_compare(
                *b.tts_values.add(n),
                *b.tts_isnull.add(n),
                *a.tts_values.add(n),
                *a.tts_isnull.add(n),
                key,
            );
            if order != 0 {
                return order;
            }
        }
        0
    }
}
