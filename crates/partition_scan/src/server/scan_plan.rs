//! What a `CustomScan` of ours has. It points to nothing of a backend's, so it can be cached, copied and sent to a worker.
//!
//! Its expressions are in `custom_exprs`, where the planner finishes them. Each array is the value of one `bytea` constant in
//! `custom_private`, since a node for each partition would cost more to copy than the scan does to run.

use core::ptr;

use pg::memory::Context;
use pg::node::{self, List};
use pg::sys::{self, AttrNumber, Oid};

use crate::streams::PackedChild;

/// A `bytea` begins with so many bytes of length.
const HEADER: usize = 4;

#[derive(Clone, Copy, PartialEq)]
#[repr(u32)]
pub enum Method {
    Sequential,
    Index,
    IndexOnly,
    Bitmap,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct LeafFlags {
    pub was_empty: bool,
    pub has_tables_layout: bool,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct PlanLevel {
    pub table: Oid,
    pub num_partitions: u32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct SortKey {
    pub column: AttrNumber,
    pub is_descending: bool,
    pub nulls_first: bool,
    pub family: Oid,
    pub operator: Oid,
    pub collation: Oid,
}

/// A node of a bitmap's tree. The children of `And` and `Or` follow it.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum BitmapStep {
    /// The search of the index with this number.
    Index(u32),
    /// These have so many children.
    And(u32),
    Or(u32),
}

/// Columns go by their numbers in the partitioned table.
#[derive(Clone, Copy)]
pub struct ScanPlan<'p> {
    pub scalars: Scalars,
    pub leaves: &'p [Oid],
    pub flags: &'p [LeafFlags],
    /// Each leaf's stream, if there are several.
    pub streams: &'p [u32],
    /// The first index of each leaf, then the second of each, and so on. One that a leaf lacks is 0.
    pub indexes: &'p [Oid],
    pub bitmap: &'p [BitmapStep],
    /// Those that a row needs, in ascending order.
    pub columns: &'p [AttrNumber],
    /// For each column of the only index, the one that it returns, or 0.
    pub index_columns: &'p [AttrNumber],
    pub sort_keys: &'p [SortKey],
    /// There are none unless the executor can prune.
    pub levels: &'p [PlanLevel],
    /// The partitions of the first level, then those of the second, and so on.
    pub oids: &'p [Oid],
    pub children: &'p [PackedChild],
    /// Quals that have no column.
    pub once: List<'p>,
    /// What the indexes are searched for.
    pub conditions: List<'p>,
    /// That of the only index, if that is a partial one.
    pub predicate: List<'p>,
    /// For each index, a list of the conditions on its own columns.
    pub index_conditions: List<'p>,
    /// For each level, a list of pruning steps for when the executor starts, and one for each scan.
    pub steps: List<'p>,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Scalars {
    pub method: Method,
    /// This is 0 if the scan has no order.
    pub num_streams: u32,
    /// How many partitions the planner has pruned.
    pub num_pruned: u32,
    /// The subtransaction in which the planner has locked the indexes, or zeros.
    pub indexes_locked_in: [u32; 2],
    /// The type of the only index's first column if key ranges may serve, or 0.
    pub ranged_type: Oid,
    pub is_backward: bool,
    /// Whether those ranges also say how soon in the scan's order a leaf's first row can come.
    pub is_ordered_by_ranges: bool,
    /// This leaves the struct no padding.
    pub unused: u16,
}

impl<'p> ScanPlan<'p> {
    pub fn store(&self, node: &mut sys::CustomScan, context: Context) {
        node.custom_private = node::list_of([
            pack(&[self.scalars], context),
            pack(self.leaves, context),
            pack(self.indexes, context),
            pack(self.bitmap, context),
            pack(self.columns, context),
            pack(self.index_columns, context),
            pack(self.sort_keys, context),
            pack(self.levels, context),
            pack(self.oids, context),
            pack(self.children, context),
            pack(self.flags, context),
            pack(self.streams, context),
        ]);
        let expressions =
            [self.once, self.conditions, self.predicate, self.index_conditions, self.steps];
        node.custom_exprs = node::list_of(expressions.map(List::as_ptr));
    }

    /// # Safety
    ///
    /// [`store`](Self::store) has filled in `node`, or the node that it is a copy of.
    pub unsafe fn load(node: &'p sys::CustomScan) -> Self {
        // SAFETY: Each element has the type that `store` gave the one at its place.
        unsafe {
            let (arrays, expressions) =
                (List::from_raw(node.custom_private), List::from_raw(node.custom_exprs));
            let [once, conditions, predicate, index_conditions, steps] =
                [0, 1, 2, 3, 4].map(|n| List::from_raw(expressions.nth(n)));
            Self {
                scalars: unpack(arrays.nth(0))[0],
                leaves: unpack(arrays.nth(1)),
                indexes: unpack(arrays.nth(2)),
                bitmap: unpack(arrays.nth(3)),
                columns: unpack(arrays.nth(4)),
                index_columns: unpack(arrays.nth(5)),
                sort_keys: unpack(arrays.nth(6)),
                levels: unpack(arrays.nth(7)),
                oids: unpack(arrays.nth(8)),
                children: unpack(arrays.nth(9)),
                flags: unpack(arrays.nth(10)),
                streams: unpack(arrays.nth(11)),
                once,
                conditions,
                predicate,
                index_conditions,
                steps,
            }
        }
    }

    /// A leaf's index with this number.
    pub fn index(&self, leaf: usize, number: usize) -> Oid {
        self.indexes[number * self.leaves.len() + leaf]
    }
}

/// A constant with the bytes of these items, or null if there are none. They have no padding, since the server prints each byte.
fn pack<T: Copy>(items: &[T], context: Context) -> *mut sys::Const {
    const { assert!(align_of::<T>() <= HEADER) };
    if items.is_empty() {
        return ptr::null_mut();
    }
    // SAFETY: The items have so many bytes, which the server copies.
    context.make_current(|| unsafe {
        let bytes = sys::cstring_to_text_with_len(items.as_ptr().cast(), size_of_val(items) as i32);
        sys::makeConst(sys::BYTEAOID, -1, 0, -1, bytes as sys::Datum, false, false)
    })
}

/// # Safety
///
/// `constant` is what `pack` has made of such items, or a copy of it, and lasts for `'p`.
unsafe fn unpack<'p, T>(constant: *const sys::Const) -> &'p [T] {
    // SAFETY: The value is a chunk, in which the items follow the header.
    unsafe {
        let Some(bytes) = constant.as_ref().map(|it| it.constvalue as *const u8) else {
            return &[];
        };
        let len = (sys::amapi_shim_varsize(bytes.cast()) - HEADER) / size_of::<T>();
        core::slice::from_raw_parts(bytes.add(HEADER).cast(), len)
    }
}

/// Tells the current subtransaction from every other of this backend. It is never zeros.
pub fn current_subtransaction() -> [u32; 2] {
    // SAFETY: Both only read this process's state.
    unsafe { [sys::amapi_shim_local_xid(), sys::GetCurrentSubTransactionId()] }
}
