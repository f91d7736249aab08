//! The lists of locks that have no plan to be kept with. Making one costs far more than taking it.

use pg::memory::{self, InContext};
use pg::recent::Recent;
use pg::sys::{LOCKMODE, Oid};
use pg_amapi_table::bulk::{Acquired, LockList};

use super::Backend;
use super::plan::make_lists;

/// There are none if any of the locks cannot use the fast path.
struct Lists<'m>(Option<&'m [LockList<'m>]>);

/// By their relations and their mode.
static RECENT: Recent<Lists<'static>> = Recent::new(c"pg_amapi lock list");

impl InContext for Lists<'static> {
    type For<'m> = Lists<'m>;
}

/// Takes these locks, unless any of them cannot use the fast path.
pub fn acquire_recent(
    me: Backend,
    relations: &[Oid],
    mode: LOCKMODE,
    may_wait: bool,
) -> Option<Acquired> {
    // SAFETY: Taking a lock runs no query, so no list is in use further up the stack.
    let lists = unsafe {
        RECENT.trim();
        RECENT.find(relations, mode as u32).unwrap_or_else(|| {
            RECENT.add(relations, mode as u32, |context, _| {
                Lists(memory::with_current(|scratch| {
                    make_lists(
                        scratch.collect(relations.iter().map(|&it| (it, mode))),
                        scratch,
                        context,
                    )
                }))
            })
        })
    };
    lists.0.map(|lists| crate::bulk_locks::acquire(me, lists, may_wait))
}
