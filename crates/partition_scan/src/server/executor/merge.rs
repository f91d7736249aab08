//! Merges the rows of several streams, as a MergeAppend does.

use core::cell::Cell;
use core::ffi::{c_int, c_void};
use core::mem::zeroed;
use core::ptr::{self, null_mut};

use pg::memory::Growing;
use pg::sys::{self, Datum, SortSupportData, TupleTableSlot};

use super::Scan;
use super::cursor::Cursor;

/// # Invariants
///
/// `heap` has the numbers of cursors that are at a row, and has room for one for each leaf.
pub struct Merge<'q> {
    heap: *mut sys::binaryheap,
    comparer: &'q Comparer<'q>,
    is_started: bool,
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
        Self { heap, comparer, is_started: false }
    }

    pub fn reset(&mut self) {
        // SAFETY: The heap is ours.
        unsafe { sys::binaryheap_reset(self.heap) };
        self.is_started = false;
    }

    /// The least of the cursors' rows, or null. It must be given the same cursors until it is reset.
    pub fn next(
        &mut self,
        cursors: &mut [Cursor<'q>],
        scan: &Scan<'q>,
        leaves: &[u32],
    ) -> *mut TupleTableSlot {
        // SAFETY: A cursor is in the heap only while it is at a row, and there are no more cursors than leaves.
        unsafe {
            let heap = self.heap;
            if !self.is_started {
                self.is_started = true;
                for (number, cursor) in cursors.iter_mut().enumerate() {
                    self.comparer.rows[number].set(cursor.row());
                    if !cursor.next(scan, leaves).is_null() {
                        sys::binaryheap_add_unordered(heap, number);
                    }
                }
                sys::binaryheap_build(heap);
            } else if (*heap).bh_size > 0 {
                let number = sys::binaryheap_first(heap);
                if cursors[number].next(scan, leaves).is_null() {
                    sys::binaryheap_remove_first(heap);
                } else {
                    sys::binaryheap_replace_first(heap, number);
                }
            }
            if (*heap).bh_size > 0 {
                cursors[sys::binaryheap_first(heap)].row()
            } else {
                null_mut()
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
