//! What became of an Append's children, for the counters and for `EXPLAIN (PG_AMAPI)`.

use core::cell::Cell;

use pg::explain::Explain;

use super::counters::{BUILT, DEFERRED};
use super::reason::StockReason;

/// Counts the children of one Append.
#[derive(Default)]
pub struct ChildCounts {
    borrowed: Cell<u32>,
    built: Cell<u32>,
    stock: [Cell<u32>; StockReason::WORDS.len()],
}

impl ChildCounts {
    pub fn borrowed(&self) {
        DEFERRED.add(1);
        raise(&self.borrowed);
    }

    pub fn built(&self) {
        BUILT.add(1);
        raise(&self.built);
    }

    pub fn left_to_stock(&self, reason: StockReason) {
        reason.count();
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
        for (count, label) in self.stock.iter().zip(StockReason::WORDS) {
            if count.get() > 0 {
                output.count(label, count.get());
            }
        }
    }
}

fn raise(count: &Cell<u32>) {
    count.set(count.get() + 1);
}
