//! The lists of a generic plan's locks, which are kept in the plan's memory context.

use core::cell::OnceCell;
use core::marker::PhantomData;

use pg::attachment::Attachment;
use pg::executor::Executor;
use pg::list::List as NodeList;
use pg::sys::{self, LOCKMODE, MemoryContext, Oid, PlannedStmt, RangeTblEntry};
use pg_amapi_table::bulk::{Arena, List, Lock, Request};

static PLAN_LOCKS: Attachment<PlanLocks<'static>> = Attachment::new();

/// A generic plan.
///
/// # Invariants
///
/// It is not freed during `'p`.
#[derive(Clone, Copy)]
pub struct CachedPlan<'p>(*mut sys::CachedPlan, PhantomData<&'p ()>);

impl<'p> CachedPlan<'p> {
    /// # Safety
    ///
    /// `plan` is a generic plan that is not freed during `'p`.
    pub unsafe fn from_raw(plan: *mut sys::CachedPlan) -> Self {
        Self(plan, PhantomData)
    }

    fn statements(self) -> impl ExactSizeIterator<Item = &'p PlannedStmt> {
        // SAFETY: The server does not change a cached plan's statements.
        unsafe { NodeList::from_raw((*self.0).stmt_list).items().map(|it| &*it) }
    }

    /// The entries of all its statements' range tables.
    fn range_table(self) -> impl Iterator<Item = &'p RangeTblEntry> {
        // SAFETY: Nor does it change their range tables.
        self.statements()
            .flat_map(|it| unsafe { NodeList::from_raw(it.rtable).items().map(|it| &*it) })
    }

    pub fn range_table_len(self) -> usize {
        // SAFETY: A range table is a list.
        self.statements().map(|it| unsafe { NodeList::from_raw(it.rtable) }.cells().len()).sum()
    }

    /// Its lists, which are made at the first call.
    pub fn locks(self) -> &'p PlanLocks<'p> {
        // SAFETY: A generic plan has its context to itself, and is freed by deleting that.
        unsafe {
            let context = (*self.0).context;
            let locks = PLAN_LOCKS.find(context).unwrap_or_else(|| {
                let first = self.statements().next().filter(|_| self.statements().len() == 1);
                let locks = PlanLocks {
                    context,
                    plan_tree: first.map_or(core::ptr::null_mut(), |it| it.planTree),
                    relations: self.list_relations(context),
                    indexes: OnceCell::new(),
                };
                PLAN_LOCKS.add(context, locks)
            });
            &*core::ptr::from_ref(locks).cast()
        }
    }

    /// The locks that `AcquireExecutorLocks` would take, unless any of them cannot use the fast path.
    fn list_relations<'a>(self, context: MemoryContext) -> Option<&'a [List<'a>]> {
        if self.statements().any(|it| it.commandType == sys::CMD_UTILITY) {
            return None;
        }
        let is_locked = |entry: &&RangeTblEntry| {
            entry.rtekind == sys::RTE_RELATION
                || (entry.rtekind == sys::RTE_SUBQUERY && entry.relid != 0)
        };
        let locks = || self.range_table().filter(is_locked).map(|it| (it.relid, it.rellockmode));
        make_lists(pg::memory::collect(locks().count(), locks()), context)
    }
}

/// What is kept with a generic plan.
pub struct PlanLocks<'p> {
    context: MemoryContext,
    /// That of its statement, or null if it has several.
    plan_tree: *mut sys::Plan,
    relations: Option<&'p [List<'p>]>,
    indexes: OnceCell<Option<&'p [List<'p>]>>,
}

impl<'p> PlanLocks<'p> {
    /// Those of the plan that the executor is starting, if that is a generic plan which has any.
    pub fn of(executor: Executor<'p>) -> Option<&'p Self> {
        let statement = executor.statement();
        if statement.rtable.is_null() {
            return None;
        }
        // SAFETY: A list is a chunk, and its context lasts as long as the plan. An extension may have allocated the
        // statement itself in any way.
        let locks = unsafe {
            let locks = PLAN_LOCKS.find(sys::GetMemoryChunkContext(statement.rtable.cast()))?;
            &*core::ptr::from_ref(locks).cast::<Self>()
        };
        (locks.plan_tree == statement.planTree).then_some(locks)
    }

    pub fn relations(&self) -> Option<&'p [List<'p>]> {
        self.relations
    }

    /// The locks on all the plan's indexes. The executor must have pruned nothing.
    pub fn indexes(&self, executor: Executor) -> Option<&'p [List<'p>]> {
        *self.indexes.get_or_init(|| list_indexes(executor, self.context))
    }
}

/// The locks that the scans which the executor is about to start would take, if they are known and many enough.
pub fn list_indexes<'a>(executor: Executor, context: MemoryContext) -> Option<&'a [List<'a>]> {
    let mut count = 0;
    let is_whole = executor.for_each_index(&mut |_, _| count += 1);
    if !is_whole || !crate::bulk_locks::is_worthwhile(count) {
        return None;
    }
    let locks = pg::memory::collect(count, core::iter::repeat((0, 0)));
    let mut places = locks.iter_mut();
    executor.for_each_index(&mut |index, mode| *places.next().expect("as counted") = (index, mode));
    make_lists(locks, context)
}

fn make_lists<'a>(locks: &[(Oid, LOCKMODE)], context: MemoryContext) -> Option<&'a [List<'a>]> {
    let requests = pg::memory::collect(locks.len(), locks.iter().map_while(|&it| request(it)));
    if requests.len() < locks.len() {
        return None;
    }
    let arena = Context(context);
    Some(arena.collect(requests.chunks(List::MAX_LEN).map(|chunk| List::new(chunk, &arena))))
}

/// Nothing if the lock cannot use the fast path.
fn request((relation, mode): (Oid, LOCKMODE)) -> Option<Request> {
    // SAFETY: It takes any lock.
    let counter = unsafe { sys::GetStrongLockCountIndex(relation, mode) }.try_into().ok()?;
    Some(Request { lock: Lock { relation, mode: mode as u8 }, counter })
}

struct Context(MemoryContext);

impl<'a> Arena<'a> for Context {
    fn collect<T: Copy>(&self, items: impl ExactSizeIterator<Item = T>) -> &'a mut [T] {
        pg::memory::collect_in(self.0, items.len(), items)
    }
}
