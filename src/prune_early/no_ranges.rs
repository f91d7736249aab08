//! What stands in for `by_ranges` in a server without the patch `key_ranges`, which has no range to prune by.

use super::pruner::Pruner;
use super::server::{Condition, Partitioned, Reliance, Set, Table};

pub fn usable<'a>(_: Table, _: &Partitioned, _: &Set) -> impl Iterator<Item = Condition<'a>> {
    core::iter::empty()
}

pub fn prune<'a>(_: Pruner, _: &Partitioned, _: impl Iterator<Item = Condition<'a>>, _: &mut Set) {}

pub fn prune_with_children(_: Pruner, _: Table, _: &Partitioned, _: &mut Set) -> Set {
    Set::new()
}

pub fn prepare_to_read() -> bool {
    false
}

pub fn holds(_: Reliance) -> bool {
    false
}

pub fn invalidate(_: pg::sys::Oid) {}
