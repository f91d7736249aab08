//! What stands in for `by_ranges` in a server without the patch `key_ranges`, which has no range to prune by.

use pg::bitmapset::Bitmapset;
use pg::memory::Context;

use super::pruner::Pruner;
use super::server::{Condition, OpenTable, PlannerTable, RangeAssumption};

pub fn usable<'a>(
    _: PlannerTable,
    _: OpenTable,
    _: &Bitmapset,
) -> impl Iterator<Item = Condition<'a>> {
    core::iter::empty()
}

pub fn prune(_: Pruner, _: OpenTable, _: &[Condition], _: &mut Bitmapset) {}

pub fn prune_with_subpartitions<'a>(
    pruner: Pruner<'a>,
    _: PlannerTable,
    _: OpenTable,
    _: &mut Bitmapset,
) -> Bitmapset<'a> {
    Bitmapset::new(pruner.context())
}

pub fn prepare_to_read() -> bool {
    false
}

pub fn holds(_: RangeAssumption, _: Context) -> bool {
    false
}

pub fn invalidate(_: pg::sys::Oid) {}
