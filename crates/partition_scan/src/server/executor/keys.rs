//! The scan keys of each index, which serve every leaf's, since those are equal.

use core::cell::Cell;
use core::ffi::c_int;
use core::ptr::null_mut;

use pg::memory::Context;
use pg::sys;

use super::Scan;
use crate::server::scan_plan::{Method, ScanPlan};

pub struct Keys<'q> {
    of_index: &'q [Cell<Option<IndexKeys>>],
    /// Has the keys' values, or is null.
    expressions: Cell<*mut sys::ExprContext>,
}

/// What `ExecIndexBuildScanKeys` returns.
#[derive(Clone, Copy)]
pub struct IndexKeys {
    pub keys: sys::ScanKey,
    pub count: c_int,
    computed: (*mut sys::IndexRuntimeKeyInfo, c_int),
    /// The lists that the index cannot search by itself, and so is searched once for each element of.
    arrays: (*mut sys::IndexArrayKeyInfo, c_int),
    has_values: bool,
    /// Whether one of those lists has no element.
    pub is_empty: bool,
}

impl<'q> Keys<'q> {
    pub fn new(plan: &ScanPlan, context: Context<'q>) -> Self {
        let of_index = context.collect((0..plan.index_conditions.len()).map(|_| Cell::new(None)));
        Self { of_index, expressions: Cell::new(null_mut()) }
    }

    /// Whether [`get`](Self::get) still needs an index for this number.
    pub fn need_index(&self, number: usize) -> bool {
        self.of_index[number].get().is_none()
    }

    /// The keys for the index with this number, with their values.
    ///
    /// # Safety
    ///
    /// These are the keys of `scan`, and `index` is a leaf's open index with that number, if they [need one](Self::need_index).
    /// The current context is the query's.
    #[inline]
    pub unsafe fn get(&self, scan: &Scan, number: usize, index: sys::Relation) -> IndexKeys {
        match self.of_index[number].get() {
            Some(keys) if keys.has_values => keys,
            // SAFETY: The index is the one that the conditions are for.
            _ => unsafe { self.compute(scan, number, index) },
        }
    }

    /// # Safety
    ///
    /// As for `get`.
    unsafe fn compute(&self, scan: &Scan, number: usize, index: sys::Relation) -> IndexKeys {
        // SAFETY: The keys are built for this node, from conditions on the index's own columns.
        unsafe {
            let mut it = self.of_index[number]
                .get()
                .unwrap_or_else(|| IndexKeys::build(scan, number, index));
            if self.expressions.get().is_null() && it.computed.1 + it.arrays.1 > 0 {
                self.expressions.set(sys::CreateExprContext(scan.estate()));
            }
            if it.computed.1 > 0 {
                sys::ExecIndexEvalRuntimeKeys(self.expressions.get(), it.computed.0, it.computed.1);
            }
            it.is_empty = it.arrays.1 > 0
                && !sys::ExecIndexEvalArrayKeys(self.expressions.get(), it.arrays.0, it.arrays.1);
            it.has_values = true;
            self.of_index[number].set(Some(it));
            it
        }
    }

    /// For when parameters may have changed. No scan may go on with the old values.
    pub fn forget_values(&self) {
        // SAFETY: The context is null or our own, and has only those values.
        if let Some(expressions) = unsafe { self.expressions.get().as_ref() } {
            // SAFETY: Each key is computed again before an index is given it.
            unsafe { sys::MemoryContextReset(expressions.ecxt_per_tuple_memory) };
            for keys in self.of_index {
                keys.set(keys.get().map(|it| IndexKeys { has_values: false, ..it }));
            }
        }
    }
}

impl IndexKeys {
    /// # Safety
    ///
    /// As for [`Keys::get`].
    unsafe fn build(scan: &Scan, number: usize, index: sys::Relation) -> Self {
        let (mut keys, mut count, mut computed, mut arrays) =
            (null_mut(), 0, (null_mut(), 0), (null_mut(), 0));
        let (array_keys, num_arrays) = match scan.plan.scalars.method {
            Method::Bitmap => (&raw mut arrays.0, &raw mut arrays.1),
            _ => (null_mut(), null_mut()),
        };
        let conditions = scan.plan.index_conditions.nth(number);
        // SAFETY: The conditions are on the index's own columns, and only a bitmap scan has lists that the index cannot search.
        unsafe {
            let (node, (runtime_keys, num_runtime)) = (scan.node.cast(), &mut computed);
            sys::ExecIndexBuildScanKeys(
                node,
                index,
                conditions,
                false,
                &mut keys,
                &mut count,
                runtime_keys,
                num_runtime,
                array_keys,
                num_arrays,
            );
        }
        Self { keys, count, computed, arrays, has_values: false, is_empty: false }
    }

    /// Goes on to the next elements of the lists. After the last it returns false, and is back at the first.
    pub fn advance(self) -> bool {
        // SAFETY: The arrays have their values.
        self.arrays.1 > 0 && unsafe { sys::ExecIndexAdvanceArrayKeys(self.arrays.0, self.arrays.1) }
    }
}
