//! What became of an Append's children, for the counters and for `EXPLAIN (PG_AMAPI)`.

use core::cell::Cell;

use pg::explain::Explain;

use super::counters::{BUILT, DEFERRED};
use super::reason::{self, Reason};

/// Counts the children of one Append.
#[derive(Default)]
pub struct Tally {
    borrowed: Cell<u32>,
    built: Cell<u32>,
    stock: [Cell<u32>; reason::COUNT],
}

impl Tally {
    #[inline]
    pub fn borrowed(&self) {
        DEFERRED.add(1);
        raise(&self.borrowed);
    }

    #[inline]
    pub fn built(&self) {
        BUILT.add(1);
        raise(&self.built);
    }

    #[inline]
    pub fn left_to_stock(&self, reason: Reason) {
        reason::NAMES[reason as usize].0.add(1);
        raise(&self.stock[reason as usize]);
    }

    /// Adds nothing if every child was pruned.
    pub fn explain(&self, output: Explain) {
        let (borrowed, stock) = (self.borrowed.get(), self.stock.iter().map(Cell::get).sum());
        if borrowed + stock == 0 {
            return;
        }
        output.count(c"Children Borrowed", borrowed);
        output.count(c"Children Lazy", borrowed - self.built.get());
        output.count(c"Children Left to Stock", stock);
        for (count, (_, label)) in self.stock.iter().zip(&reason::NAMES) {
            if count.get() > 0 {
                output.count(label, count.get());
            }
        }
    }
}

#[inline]
fn raise(count: &Cell<u32>) {
    count.set(count.get() + 1);
}
