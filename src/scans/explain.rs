//! What became of an Append's children, for the counters and for `EXPLAIN (PG_AMAPI)`.

use core::cell::Cell;

use pg::executor::{Explain, Node, Notes, Query};

use super::feature::{BUILT, DEFERRED, FEATURE};
use super::reason::{self, Reason};

static COUNTS: Notes<Counts> = Notes::new();

#[derive(Default)]
struct Counts {
    borrowed: Cell<u32>,
    built: Cell<u32>,
    stock: [Cell<u32>; reason::COUNT],
}

/// Counts the children of one Append.
#[derive(Clone, Copy)]
pub struct Tally<'q>(Option<&'q Counts>);

impl<'q> Tally<'q> {
    pub fn new(query: Query<'q>, append: Node<'q>) -> Self {
        Self(query.is_explained().then(|| COUNTS.add(append)))
    }

    #[inline]
    pub fn borrowed(self) {
        DEFERRED.add(1);
        self.raise(|counts| &counts.borrowed);
    }

    #[inline]
    pub fn built(self) {
        BUILT.add(1);
        self.raise(|counts| &counts.built);
    }

    #[inline]
    pub fn left_to_stock(self, reason: Reason) {
        reason::NAMES[reason as usize].0.add(1);
        self.raise(|counts| &counts.stock[reason as usize]);
    }

    #[inline]
    fn raise(self, count: impl FnOnce(&Counts) -> &Cell<u32>) {
        if let Some(count) = self.0.map(count) {
            count.set(count.get() + 1);
        }
    }
}

pub fn describe<'q>(node: Node<'q>, output: Explain<'q>) {
    if !node.plan().is_append() {
        return;
    }
    let Some(counts) = COUNTS.find(node) else {
        FEATURE.reason().inspect(|reason| output.text(c"Lazy Scans Inactive", reason));
        return;
    };
    output.count(c"Children Borrowed", counts.borrowed.get());
    output.count(c"Children Lazy", counts.borrowed.get() - counts.built.get());
    output.count(c"Children Left to Stock", counts.stock.iter().map(Cell::get).sum());
    for (count, (_, label)) in counts.stock.iter().zip(&reason::NAMES) {
        if count.get() > 0 {
            output.count(label, count.get());
        }
    }
}
