//! One lazy scan, from its first call until stock's code takes over.

use core::cell::Cell;

use super::server::{Borrower, Kind, Query, Run, Slot, Spare};

use super::counters::ENDED_EARLY;
use super::tally::Tally;

/// From this many rows on, ending early saves too little to pay for our part in each row.
const WATCHED_ROWS: u8 = 24;

type Node<'c, 'q> = Borrower<'c, 'q, Lazy<'q>>;

/// A scan that runs a second time will probably run again, so it is ended only once.
#[derive(Clone, Copy)]
enum State {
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

pub struct Lazy<'q> {
    state: Cell<State>,
    ending: Ending,
    /// Under a MergeAppend, every sibling has begun its scan by the time that a second row is wanted.
    merged: bool,
    spare: &'q Spare<'q>,
    tally: &'q Tally,
}

impl<'q> Lazy<'q> {
    #[inline]
    pub fn new(query: &Query<'q>, kind: Kind, spare: &'q Spare<'q>, tally: &'q Tally) -> Self {
        let ending = match kind {
            // A sequential scan has too little to give up.
            Kind::Sequential => Ending::Never,
            // Borrowing saves a bitmap scan more than beginning it again costs.
            Kind::Bitmap => Ending::Always,
            _ if query.may_go_backward() => Ending::Never,
            // Other indexes take too long to begin again.
            _ if query.may_rescan() => Ending::IfBtree,
            _ => Ending::Always,
        };
        Self { state: Cell::new(State::New), ending, merged: query.is_merged(), spare, tally }
    }

    /// Asks the index for a first entry, and leaves the rest to stock's code if there is one.
    #[inline(never)]
    fn look<'c>(&self, node: Node<'c, 'q>, state: State) -> Option<Slot<'c>> {
        let ends = matches!(state, State::New) && self.may_end(node);
        if node.look(self.spare, ends) {
            if !matches!(state, State::Ended) {
                self.tally.built();
            }
            return if ends && !self.merged { self.watch(node, 0) } else { node.hand_over() };
        }
        if ends {
            self.ended(State::Empty);
        }
        None
    }

    #[inline]
    fn may_end(&self, node: Node<'_, 'q>) -> bool {
        match self.ending {
            Ending::Never => false,
            Ending::IfBtree => node.can_end() && node.reads_btree(),
            Ending::Always => node.can_end(),
        }
    }

    #[inline]
    fn watch<'c>(&self, node: Node<'c, 'q>, rows: u8) -> Option<Slot<'c>> {
        self.state.set(State::Watched(rows + 1));
        let row = node.next_row();
        if row.is_none() {
            node.end(self.spare);
            self.ended(State::Ended);
        }
        row
    }

    #[inline]
    fn ended(&self, state: State) {
        self.state.set(state);
        ENDED_EARLY.add(1);
    }
}

impl<'q> Run<'q> for Lazy<'q> {
    #[inline]
    fn run<'c>(node: Node<'c, 'q>) -> Option<Slot<'c>> {
        let this = node.state();
        match this.state.get() {
            State::Watched(WATCHED_ROWS..) => node.hand_over(),
            State::Watched(rows) => this.watch(node, rows),
            state => this.look(node, state),
        }
    }
}
