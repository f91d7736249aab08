//! One lazy scan, from its first call until stock's code takes over.

use core::cell::Cell;

use super::server::{RowSlot, ScanDriver, ScanKind, SharedScan, SpareScan, StartingQuery};

use super::child_counts::ChildCounts;
use super::counters::ENDED_EARLY;

/// From this many rows on, ending early saves too little to pay for our part in each row.
const WATCHED_ROWS: u8 = 24;

type LazyNode<'c, 'q> = SharedScan<'c, 'q, LazyScan<'q>>;

/// A scan that runs a second time will probably run again, so it is ended only once.
#[derive(Clone, Copy)]
enum Progress {
    /// It has not run yet.
    New,
    /// It has run and found nothing.
    Empty,
    /// It has returned so many rows, and ends early if it is exhausted soon.
    Watched(u8),
    /// It has returned rows, and has ended early.
    Ended,
}

/// Which scans are ended as soon as they are exhausted, so that the next sibling gets their workspace
/// while it is in the cache.
#[derive(Clone, Copy)]
enum Ending {
    Never,
    IfBtree,
    Always,
}

pub struct LazyScan<'q> {
    state: Cell<Progress>,
    ending: Ending,
    /// Under a MergeAppend, every sibling has begun its scan by the time that a second row is wanted.
    merged: bool,
    spare: &'q SpareScan<'q>,
    counts: &'q ChildCounts,
}

impl<'q> LazyScan<'q> {
    #[inline]
    pub fn new(
        query: &StartingQuery<'q>,
        kind: ScanKind,
        spare: &'q SpareScan<'q>,
        counts: &'q ChildCounts,
    ) -> Self {
        let ending = match kind {
            // A sequential scan has too little to give up.
            ScanKind::Sequential => Ending::Never,
            // Sharing saves a bitmap scan more than beginning it again costs.
            ScanKind::Bitmap => Ending::Always,
            _ if query.may_go_backward() => Ending::Never,
            // Other indexes take too long to begin again.
            _ if query.may_rescan() => Ending::IfBtree,
            _ => Ending::Always,
        };
        Self { state: Cell::new(Progress::New), ending, merged: query.is_merged(), spare, counts }
    }

    /// Asks the index for a first entry, and leaves the rest to stock's code if there is one.
    #[inline(never)]
    fn probe<'c>(&self, node: LazyNode<'c, 'q>, state: Progress) -> Option<RowSlot<'c>> {
        let ends = matches!(state, Progress::New) && self.may_end(node);
        if node.probe(self.spare, ends) {
            if !matches!(state, Progress::Ended) {
                self.counts.built();
            }
            return if ends && !self.merged { self.watch(node, 0) } else { node.hand_over() };
        }
        if ends {
            self.ended(Progress::Empty);
        }
        None
    }

    fn may_end(&self, node: LazyNode<'_, 'q>) -> bool {
        match self.ending {
            Ending::Never => false,
            Ending::IfBtree => node.can_end() && node.reads_btree(),
            Ending::Always => node.can_end(),
        }
    }

    #[inline]
    fn watch<'c>(&self, node: LazyNode<'c, 'q>, rows: u8) -> Option<RowSlot<'c>> {
        self.state.set(Progress::Watched(rows + 1));
        let row = node.next_row();
        if row.is_none() {
            node.end(self.spare);
            self.ended(Progress::Ended);
        }
        row
    }

    fn ended(&self, state: Progress) {
        self.state.set(state);
        ENDED_EARLY.add(1);
    }
}

impl<'q> ScanDriver<'q> for LazyScan<'q> {
    fn run<'c>(node: LazyNode<'c, 'q>) -> Option<RowSlot<'c>> {
        let this = node.state();
        match this.state.get() {
            Progress::Watched(WATCHED_ROWS..) => node.hand_over(),
            Progress::Watched(rows) => this.watch(node, rows),
            state => this.probe(node, state),
        }
    }
}
