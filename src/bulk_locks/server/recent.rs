//! The lists of locks that have no plan to be kept with. Making one costs far more than taking it.

use core::mem::transmute;

use pg::memory;
use pg::recent::Recent;
use pg::sys::{LOCKMODE, Oid};
use pg_amapi_table::bulk::{Acquired, LockList};

use super::Backend;
use super::plan::make_lists;

type Lists<'m> = Option<&'m [LockList<'m>]>;

/// By their relations and their mode.
static RECENT: Recent<Lists<'static>> = Recent::new(c"pg_amapi lock list");

/// Takes these locks, unless any of them cannot use the fast path.
pub fn acquire_recent(
    me: Backend,
    relations: &[Oid],
    mode: LOCKMODE,
    may_wait: bool,
) -> Option<Acquired> {
    // SAFETY: Taking a lock runs no query, so no list is in use further up the stack. A new one borrows only its own context.
    let lists = unsafe {
        RECENT.trim();
        RECENT.find(relations, mode as u32).unwrap_or_else(|| {
            RECENT.add(relations, mode as u32, |context, _| {
                let lists = memory::with_current(|scratch| {
                    make_lists(
                        scratch.collect(relations.iter().map(|&it| (it, mode))),
                        scratch,
                        context,
                    )
                });
                transmute::<Lists<'_>, Lists<'static>>(lists)
            })
        })
    };
    lists.map(|lists| crate::bulk_locks::acquire(me, lists, may_wait))
}
