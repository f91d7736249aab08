//! 32 bits of ours that travel with a plan.
//!
//! Extensions allocate `PlannerGlobal` and `PlannedStmt` too, so neither can get a field.
//! But the planner copies its list of dependencies into
//! the finished plan, and the server passes over a dependency on a cache that does not exist. So a mark
//! is the first in that list, and is copied and freed with the plan.

use core::cell::Cell;
use core::ptr::null_mut;

use pg::list::List;
use pg::sys::{self, PlanInvalItem};

/// No catalog cache has a negative number.
const CACHE: i32 = -0x616d;

/// A plan's mark.
#[derive(Clone, Copy)]
pub struct Mark<'a>(pub &'a Cell<u32>);

impl Mark<'_> {
    /// # Safety
    ///
    /// `dependencies` is a list of `PlanInvalItem`s that outlasts the mark.
    #[inline]
    pub(super) unsafe fn among(dependencies: *mut sys::List) -> Option<Self> {
        // SAFETY: The caller's promise. The server never writes to such an item.
        unsafe {
            let first = List::from_raw(dependencies).items::<PlanInvalItem>().next()?;
            ((*first).cacheId == CACHE).then(|| Self(&*(&raw mut (*first).hashValue).cast()))
        }
    }
}

/// A list of dependencies that has only a mark.
pub fn new_mark(bits: u32) -> *mut sys::List {
    // SAFETY: The new memory has room for it.
    unsafe {
        let item = sys::palloc(size_of::<PlanInvalItem>()).cast::<PlanInvalItem>();
        item.write(PlanInvalItem { type_: sys::T_PlanInvalItem, cacheId: CACHE, hashValue: bits });
        sys::lappend(null_mut(), item.cast())
    }
}
