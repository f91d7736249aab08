//! Beginning, passing on and ending the scan of an index.

use core::ptr::null_mut;

use pg::sys::{self, IndexScanDesc};

use super::index::IndexNode;
use super::plan::Plan;
use super::spare::SpareScan;
#[cfg(feature = "key_ranges")]
use crate::key_ranges::Skip;

impl IndexNode {
    /// Does what `ExecIndexScan` and `IndexNext` do up to the first entry, and says if there is one.
    /// If so, the server's own code goes on from that entry.
    /// If not, the scan is [ended](Self::end) with `ends`.
    ///
    /// # Safety
    ///
    /// The node is started and is being called. The rest is as for `end`.
    #[inline]
    pub unsafe fn probe(self, spare: &SpareScan, is_btree: bool, ends: bool) -> bool {
        // SAFETY: The node is started and is being called. These are the calls that stock makes, in its order.
        unsafe {
            let (state, estate) = (self.node.cast::<sys::PlanState>(), (*self.node).ps.state);
            if *self.runtime_key_count() > 0 && !*self.runtime_keys_ready() {
                sys::ExecReScan(state);
            }
            pg::check_for_interrupts();
            #[cfg(feature = "key_ranges")]
            let outcome = self.try_skip();
            #[cfg(feature = "key_ranges")]
            if outcome == Skip::Done {
                return false;
            }
            let (mut scan, mut adopted) = (self.scan().replace(null_mut()), false);
            if scan.is_null() {
                scan = spare.take_for(self, is_btree);
                adopted = !scan.is_null();
                scan = if adopted { scan } else { self.begin() };
                sys::index_rescan(scan, *self.keys(), *self.key_count(), null_mut(), 0);
            }
            let planned = Plan::from_raw((*state).plan).as_scan().and_then(|plan| plan.index());
            let direction = (*estate).es_direction * planned.map_or(0, |plan| plan.direction);
            #[cfg(feature = "key_ranges")]
            {
                let asks_again = outcome == Skip::NeedsScan;
                (*scan).xs_partition_scan = if asks_again { self.node } else { null_mut() };
            }
            let found = !sys::index_getnext_tid(scan, direction).is_null();
            if adopted && !found && ends {
                spare.put(scan);
                return false;
            }
            if adopted {
                sys::RelationIncrementReferenceCount(*self.index());
            }
            (*self.scan(), *self.entry_pending()) = (scan, found);
            // The server's code may run its rescans from here on.
            #[cfg(feature = "key_ranges")]
            if found {
                crate::key_ranges::pg_amapi_key_ranges_begin(self.node, scan);
            }
            if !found && ends {
                self.end(spare, is_btree);
            }
            found
        }
    }

    /// # Safety
    ///
    /// The node is being called, and has computed its keys.
    #[cfg(feature = "key_ranges")]
    #[inline]
    unsafe fn try_skip(self) -> Skip {
        // SAFETY: The node is being called, and has its index and its computed keys.
        unsafe {
            let keys = (*self.keys(), *self.key_count());
            crate::key_ranges::try_skip_before_beginning(
                self.node,
                *self.index(),
                keys,
                self.instrument(),
            )
        }
    }

    /// # Safety
    ///
    /// The node is started.
    unsafe fn begin(self) -> IndexScanDesc {
        // SAFETY: A started node has its table and its index open, and its query has a snapshot.
        unsafe {
            let (table, estate) = ((*self.node).ss_currentRelation, (*self.node).ps.state);
            let (index, snapshot, keys) = (*self.index(), (*estate).es_snapshot, *self.key_count());
            let scan = sys::index_beginscan(table, index, snapshot, self.instrument(), keys, 0);
            (*scan).xs_want_itup = self.index_only;
            scan
        }
    }

    /// Ends its scan, or with `is_btree` makes that the spare one.
    ///
    /// # Safety
    ///
    /// The node is started, its scan is exhausted and is not a parallel one, and no row of it is in
    /// use. `is_btree` says whether its index [is a btree](pg::relation::Relation::is_btree).
    #[inline]
    pub unsafe fn end(self, spare: &SpareScan, is_btree: bool) {
        // SAFETY: No row of the scan is in use. The server can run, rescan or end a node without a scan.
        unsafe {
            match self.scan().replace(null_mut()) {
                scan if scan.is_null() => {}
                scan if is_btree => {
                    sys::RelationDecrementReferenceCount(*self.index());
                    spare.put(scan);
                }
                scan => sys::index_endscan(scan),
            }
        }
    }
}
