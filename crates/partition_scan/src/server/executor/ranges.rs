//! Passes over the leaves that key ranges rule out, and puts off those whose rows cannot come yet.
//!
//! The ranges are read after the query's snapshot was taken, and so cover each row that it can see.

use pg::memory::{Context, Growing, array};
use pg::relation::{self, Relation};
use pg::sys::{self, TupleTableSlot};
use pg_amapi_table::ranges::{AcceptedKeys, Range};

use super::partitions::{Partition, open_index};
use super::{Scan, Stream};
use crate::counters::SKIPPED;
use crate::server::patches::{self, KeyRanges};
use crate::server::ranges::Ranges;
use crate::server::scan_plan::ScanPlan;

/// The feature, if this run of the plan can use it.
///
/// # Safety
///
/// `snapshot` is null or the query's.
pub unsafe fn usable(plan: &ScanPlan, snapshot: sys::Snapshot) -> Option<&'static KeyRanges> {
    // Other snapshots see a row before its writer has widened the range. A serializable transaction must say where it has looked.
    // SAFETY: The query keeps its snapshot.
    let is_mvcc = unsafe { pg::snapshot::is_mvcc(snapshot) };
    let may_skip = plan.scalars.ranged_type != 0 && is_mvcc && !relation::is_serializable();
    patches::key_ranges().filter(|_| may_skip)
}

/// The ranges of the scan's leaves.
///
/// # Safety
///
/// As for [`Ranges::of`].
unsafe fn of<'c>(scan: &Scan) -> &'c Ranges<'c> {
    // SAFETY: Nothing else uses the scan's `ranges_id`, and its indexes do not change.
    unsafe { Ranges::again(scan.plan.indexes, &scan.ranges_id) }
}

/// Looks for the range of a partition whose index is about to be searched.
///
/// # Safety
///
/// That index is open.
pub unsafe fn learn(scan: &Scan, partition: &Partition) {
    if let Some(key_ranges) = scan.key_ranges.filter(|_| scan.survivors.len() > 1) {
        // SAFETY: The index is open and locked. Measuring it runs no query, and so asks for no other ranges.
        unsafe {
            let index = Relation::from_raw(partition.indexes[0].relation());
            of(scan).learn(partition.leaf, index, key_ranges);
        }
    }
}

/// Takes from `leaves` those whose index cannot have a key that the scan is looking for. The current context is the query's.
pub fn narrow(scan: &Scan, leaves: &mut Growing<u32>) {
    let Some(key_ranges) = scan.key_ranges.filter(|_| leaves.len() > 1) else { return };
    // SAFETY: The per-row memory is not reset before this returns.
    let scratch = unsafe { Context::from_raw((*scan.expressions()).ecxt_per_tuple_memory) };
    let keys = accepted_keys(scan, leaves[0] as usize, key_ranges, scratch);
    if keys.hull != Range::ALL || !keys.points.is_empty() {
        // SAFETY: The server is not called while the ranges are in use.
        let (ranges, before) = (unsafe { of(scan) }, leaves.len());
        leaves.retain(|leaf| ranges.get(leaf as usize).is_none_or(|range| keys.meet(range)));
        SKIPPED.add((before - leaves.len()) as u64);
    }
}

/// The keys that satisfy the conditions on the index's first column. The scan keys are built for this leaf if need be.
fn accepted_keys<'m>(
    scan: &Scan,
    leaf: usize,
    key_ranges: &KeyRanges,
    scratch: Context<'m>,
) -> AcceptedKeys<'m> {
    let mut all = AcceptedKeys::within(Range::ALL);
    // SAFETY: The index is open while it is needed. The keys have their values, and the first column has the plan's type.
    unsafe {
        let mut index = core::ptr::null_mut();
        if scan.keys.need_index(0) {
            index = open_index(scan.plan.indexes[leaf], scan.plan.leaves[leaf]);
            if index.is_null() {
                return all;
            }
        }
        let keys = scan.keys.get(scan, 0, index);
        if !index.is_null() {
            sys::RelationClose(index);
        }
        for key in array(keys.keys, keys.count).iter().filter(|it| it.sk_attno == 1) {
            all = all.and((key_ranges.accepted)(key, scan.plan.scalars.ranged_type, scratch));
        }
    }
    all
}

/// A key's *rank*, which is less for one that comes sooner in the scan's order.
fn rank(scan: &Scan, key: u64) -> u64 {
    if scan.plan.sort_keys[0].is_descending { !key } else { key }
}

/// Gives each stream, which is one leaf, the least rank that its rows can have, and sorts the streams by that.
pub fn sort(scan: &Scan, streams: &mut [Stream], leaves: &[u32]) {
    if scan.key_ranges.is_none() || !scan.plan.scalars.is_ordered_by_ranges {
        return;
    }
    // SAFETY: The server is not called while the ranges are in use.
    let ranges = unsafe { of(scan) };
    let is_descending = scan.plan.sort_keys[0].is_descending;
    for stream in &mut *streams {
        let range = ranges.get(leaves[stream.start as usize] as usize).unwrap_or(Range::ALL);
        stream.least_rank = rank(scan, if is_descending { range.greatest } else { range.least });
    }
    streams.sort_unstable_by_key(|it| it.least_rank);
}

/// Whether a stream may have a row that does not come after this one.
///
/// # Safety
///
/// `row` is one that the scan has read.
pub unsafe fn may_precede(scan: &Scan, stream: Stream, row: *mut TupleTableSlot) -> bool {
    let Some(key_ranges) = scan.key_ranges.filter(|_| stream.least_rank > 0) else { return true };
    let n = scan.plan.sort_keys[0].column as usize - 1;
    // SAFETY: The row has the sort keys' columns, and the first is the index's first. Nulls come last if there are any.
    unsafe {
        *(*row).tts_isnull.add(n)
            || (key_ranges.key_of)(scan.plan.scalars.ranged_type, *(*row).tts_values.add(n))
                .is_none_or(|key| stream.least_rank <= rank(scan, key))
    }
}
