//! Locking a generic plan in two steps, with the executor's pruning in between.

use core::cell::Cell;
use core::iter::{once, successors};

use pg::list::{List, tag};
use pg::sys::{self, Bitmapset};

use super::attempt::attempt;
use super::cached::{Plan, PlanNotes, Source};
use super::statement::Statement;
use super::values::{self, Lasts};

/// What [`values::judge`] says of all of a plan's steps, once it has been asked.
static VERDICTS: PlanNotes<Cell<Option<Option<Lasts>>>> = PlanNotes::new();

/// A generic plan that the executor would prune as it starts.
///
/// # Invariants
///
/// `statement` is part of `plan`, and `parameters` is null or has its values.
#[derive(Clone, Copy)]
pub struct Generic<'a> {
    plan: Plan<'a>,
    statement: Statement<'a>,
    parameters: sys::ParamListInfo,
}

impl<'a> Generic<'a> {
    #[inline]
    pub fn of(source: Source<'a>) -> Option<Self> {
        let plan = source.generic_plan()?;
        let statement = plan.statements().find(|it| it.steps().any(|steps| !steps.is_empty()))?;
        Some(Self { plan, statement, parameters: source.parameters })
    }

    pub fn plan(self) -> Plan<'a> {
        self.plan
    }

    /// Locks the relations that it opens however it is pruned, if it is valid before and after.
    pub fn lock_unprunable(self) -> Option<Unprunable<'a>> {
        Positions::unprunable(self.statement).lock(self.plan).then_some(Unprunable(self))
    }
}

/// A generic plan that holds the locks which it needs to be pruned. They stay unless it is unlocked.
pub struct Unprunable<'a>(Generic<'a>);

impl<'a> Unprunable<'a> {
    pub fn statement(&self) -> Statement<'a> {
        self.0.statement
    }

    /// How many other relations it has.
    pub fn prunable(&self) -> u32 {
        self.0.statement.relations() - Positions::unprunable(self.0.statement).count()
    }

    /// How long the answer of its steps lasts, if they may all be computed.
    pub fn lasts(&self) -> Option<Lasts> {
        let verdict = VERDICTS.of(self.0.plan);
        let lasts = verdict.get().unwrap_or_else(|| {
            let mut steps = self.0.statement.steps().flat_map(|steps| steps.comparisons());
            steps.try_fold(Lasts::Transaction, |least, it| Some(least.min(values::judge(it)?)))
        });
        verdict.set(Some(lasts));
        lasts
    }

    /// Prunes as the executor will, and gives the prunable relations that this would open, or nothing if
    /// a value may not or cannot be computed.
    pub fn prune(&self) -> Option<Survivors<'a>> {
        self.lasts()?;
        let Generic { plan, statement, parameters } = self.0;
        let (it, context) = (statement.get(), pg::memory::current());
        // SAFETY: The invariants, the locks, and the steps are fit for an attempt. This sets what
        // `InitPlan` sets before it prunes, and then closes what pruning has opened, failed or not.
        unsafe {
            let estate = sys::CreateExecutorState();
            sys::CurrentMemoryContext = (*estate).es_query_cxt;
            let unprunable = sys::bms_copy(it.unprunableRelids);
            sys::ExecInitRangeTable(estate, it.rtable, it.permInfos, unprunable);
            ((*estate).es_plannedstmt, (*estate).es_part_prune_infos) =
                (statement.0, it.partPruneInfos);
            (*estate).es_param_list_info = parameters;
            let pruned = attempt(|| sys::ExecDoInitialPruning(estate));
            sys::CurrentMemoryContext = context;
            let survivors =
                pruned.map(|()| Survivors(plan, Positions::unpruned(statement, estate)));
            let tables = Positions::unprunable(statement).members();
            let tables = tables.map(|position| *(*estate).es_relations.add(position - 1));
            tables.filter(|table| !table.is_null()).for_each(|table| sys::RelationClose(table));
            sys::FreeExecutorState(estate);
            survivors
        }
    }

    pub fn unlock(self) {
        Positions::unprunable(self.0.statement).unlock();
    }
}

/// The prunable relations of a plan that one run of it may open.
pub struct Survivors<'a>(Plan<'a>, Positions<'a>);

impl Survivors<'_> {
    pub fn count(&self) -> u32 {
        self.1.count()
    }

    /// Locks them, if their plan is valid before and after.
    pub fn lock(self) -> bool {
        self.1.lock(self.0)
    }
}

/// Locks what `estate` may open and has not locked, and says how many those were.
///
/// # Safety
///
/// `estate` runs `statement`, and has been pruned.
pub unsafe fn lock_missing(statement: Statement, estate: *mut sys::EState) -> usize {
    let mut count = 0;
    // SAFETY: The caller's promise, and both functions take any OID.
    unsafe {
        for (relation, mode) in Positions::unpruned(statement, estate).locks() {
            if !sys::CheckRelationOidLockedByMe(relation, mode, true) {
                sys::LockRelationOid(relation, mode);
                count += 1;
            }
        }
    }
    count
}

/// Positions in a statement's range table.
///
/// # Invariants
///
/// The set lasts for `'a`, and each position is that of a relation or a view in `statement`.
#[derive(Clone, Copy)]
struct Positions<'a> {
    set: *mut Bitmapset,
    statement: Statement<'a>,
}

impl<'a> Positions<'a> {
    fn unprunable(statement: Statement<'a>) -> Self {
        Self { set: statement.get().unprunableRelids, statement }
    }

    /// The prunable relations that `estate` may open.
    ///
    /// # Safety
    ///
    /// `estate` is this statement's, and has been pruned.
    unsafe fn unpruned(statement: Statement<'a>, estate: *mut sys::EState) -> Self {
        let it = statement.get();
        // SAFETY: The caller's promise, and the invariant. Only a plan's top can be a ModifyTable.
        unsafe {
            let mut set = sys::bms_copy((*estate).es_unpruned_relids);
            // If all its tables are pruned, a ModifyTable still opens the first.
            let tops = once(it.planTree).chain(List::from_raw(it.subplans).items());
            for top in tops.filter(|&top| !top.is_null() && tag(top) == sys::T_ModifyTable) {
                let targets = List::from_raw((*top.cast::<sys::ModifyTable>()).resultRelations);
                set = sys::bms_add_member(set, targets.cells()[0].int_value);
            }
            Self { set: sys::bms_del_members(set, it.unprunableRelids), statement }
        }
    }

    fn count(self) -> u32 {
        // SAFETY: The invariant, as in all that follow.
        unsafe { sys::bms_num_members(self.set) as u32 }
    }

    fn members(self) -> impl Iterator<Item = usize> + use<'a> {
        // SAFETY: The invariant.
        let next = move |at: i32| unsafe { sys::bms_next_member(self.set, at) };
        let after = move |&at: &i32| Some(next(at)).filter(|&it| it > 0);
        successors(after(&-1), after).map(|position| position as usize)
    }

    /// Each one's relation and mode of lock, in the order in which the server locks them.
    fn locks(self) -> impl Iterator<Item = (sys::Oid, sys::LOCKMODE)> + use<'a> {
        // SAFETY: The invariant.
        unsafe {
            let entries = List::<'a>::from_raw(self.statement.get().rtable).cells();
            self.members().map(|position| {
                let entry = entries[position - 1].ptr_value.cast::<sys::RangeTblEntry>();
                ((*entry).relid, (*entry).rellockmode)
            })
        }
    }

    /// Locks each, which may wait and processes invalidations. Says whether `plan` is valid before and
    /// after, and keeps the locks only if it is.
    fn lock(self, plan: Plan) -> bool {
        if !plan.is_valid() {
            return false;
        }
        // SAFETY: It takes any OID.
        self.locks().for_each(|(relation, mode)| unsafe { sys::LockRelationOid(relation, mode) });
        let is_valid = plan.is_valid();
        if !is_valid {
            self.unlock();
        }
        is_valid
    }

    fn unlock(self) {
        // SAFETY: It takes any OID.
        self.locks().for_each(|(relation, mode)| unsafe { sys::UnlockRelationOid(relation, mode) });
    }
}
