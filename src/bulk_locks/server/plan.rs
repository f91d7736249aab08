//! The lists of a generic plan's locks, which are kept in the plan's memory context.

use core::cell::OnceCell;

use pg::attachment::Attachment;
use pg::executor::Executor;
use pg::memory::{self, Context, InContext};
use pg::node::{List, RangeTable};
use pg::sys::{self, LOCKMODE, Oid, PlannedStmt, RangeTblEntry};
use pg_amapi_table::bulk::{Arena, Lock, LockList, Request};

/// Each value borrows only the context that it is attached to, which is what `'static` stands for here.
static PLAN_LOCKS: Attachment<PlanLocks<'static>> = Attachment::new();

impl InContext for PlanLocks<'static> {
    type For<'m> = PlanLocks<'m>;
}

/// A generic plan that is not freed during `'p`.
#[derive(Clone, Copy)]
pub struct CachedPlan<'p> {
    statements: List<'p>,
    context: Context<'p>,
}

impl<'p> CachedPlan<'p> {
    /// # Safety
    ///
    /// `plan` is a generic plan that is not freed during `'p`.
    pub unsafe fn from_raw(plan: *mut sys::CachedPlan) -> Self {
        // SAFETY: A generic plan has its context to itself, and is freed by deleting that.
        unsafe {
            Self {
                statements: List::from_raw((*plan).stmt_list),
                context: Context::from_raw((*plan).context),
            }
        }
    }

    fn statements(self) -> impl Iterator<Item = &'p PlannedStmt> {
        // SAFETY: The server does not change a cached plan's statements.
        unsafe { self.statements.structs() }
    }

    fn range_tables(self) -> impl Iterator<Item = RangeTable<'p>> {
        // SAFETY: The server does not change a cached plan's range tables.
        self.statements().map(|it| unsafe { RangeTable::from_raw(it.rtable) })
    }

    pub fn range_table_len(self) -> usize {
        self.range_tables().map(|it| it.entries().len()).sum()
    }

    /// Its lists, which are made at the first call.
    pub fn locks(self) -> &'p PlanLocks<'p> {
        if let Some(locks) = PLAN_LOCKS.find(self.context) {
            return locks;
        }
        let only = self.statements().next().filter(|_| self.statements.len() == 1);
        let locks = PlanLocks {
            context: self.context,
            plan_tree: only.map_or(core::ptr::null_mut(), |it| it.planTree),
            relations: self.list_relations(),
            indexes: OnceCell::new(),
        };
        PLAN_LOCKS.add(self.context, locks)
    }

    /// The locks that `AcquireExecutorLocks` would take, unless any of them cannot use the fast path.
    ///
    /// A utility statement that contains a query is alone in its plan and has no range table, so it never comes here.
    fn list_relations(self) -> Option<&'p [LockList<'p>]> {
        let is_locked = |entry: &&RangeTblEntry| {
            entry.rtekind == sys::RTE_RELATION
                || (entry.rtekind == sys::RTE_SUBQUERY && entry.relid != 0)
        };
        let locks = self
            .range_tables()
            .flat_map(RangeTable::entries)
            .filter(is_locked)
            .map(|it| (it.relid, it.rellockmode));
        memory::with_current(|scratch| {
            make_lists(scratch.collect_up_to(self.range_table_len(), locks), scratch, self.context)
        })
    }
}

/// What is kept with a generic plan.
pub struct PlanLocks<'p> {
    context: Context<'p>,
    /// That of its statement, or null if it has several.
    plan_tree: *mut sys::Plan,
    relations: Option<&'p [LockList<'p>]>,
    indexes: OnceCell<Option<&'p [LockList<'p>]>>,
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
        let locks = PLAN_LOCKS.find(unsafe { Context::of_chunk(statement.rtable) })?;
        (locks.plan_tree == statement.planTree).then_some(locks)
    }

    pub fn relations(&self) -> Option<&'p [LockList<'p>]> {
        self.relations
    }

    /// The locks on all the plan's indexes. The executor must have pruned nothing.
    pub fn indexes(
        &self,
        executor: Executor,
        are_enough: fn(usize) -> bool,
    ) -> Option<&'p [LockList<'p>]> {
        *self.indexes.get_or_init(|| list_indexes(executor, self.context, are_enough))
    }
}

/// The locks that the scans which the executor is about to start would take, if they are known and `are_enough`.
pub fn list_indexes<'m>(
    executor: Executor,
    context: Context<'m>,
    are_enough: fn(usize) -> bool,
) -> Option<&'m [LockList<'m>]> {
    let mut count = 0;
    let is_whole = executor.for_each_index(&mut |_, _| count += 1);
    if !is_whole || !are_enough(count) {
        return None;
    }
    let locks = executor.context().collect(core::iter::repeat_n((0, 0), count));
    let mut places = locks.iter_mut();
    executor.for_each_index(&mut |index, mode| *places.next().expect("as counted") = (index, mode));
    make_lists(locks, executor.context(), context)
}

pub(super) fn make_lists<'m>(
    locks: &[(Oid, LOCKMODE)],
    scratch: Context,
    context: Context<'m>,
) -> Option<&'m [LockList<'m>]> {
    let requests = scratch.collect_up_to(locks.len(), locks.iter().map_while(|&it| request(it)));
    let lists = requests
        .chunks(LockList::MAX_LEN)
        .map(|chunk| LockList::new(chunk, &ContextArena(context)));
    (requests.len() == locks.len()).then(|| &*context.collect(lists))
}

/// Nothing if the lock cannot use the fast path.
fn request((relation, mode): (Oid, LOCKMODE)) -> Option<Request> {
    // SAFETY: It takes any lock.
    let counter = unsafe { sys::GetStrongLockCountIndex(relation, mode) }.try_into().ok()?;
    Some(Request { lock: Lock { relation, mode: mode as u8 }, counter })
}

struct ContextArena<'m>(Context<'m>);

impl<'m> Arena<'m> for ContextArena<'m> {
    fn collect<T: Copy>(&self, items: impl ExactSizeIterator<Item = T>) -> &'m mut [T] {
        self.0.collect(items)
    }
}
