//! Pruning while a plan is made that will run only once.

use pg::bitmapset::Bitmapset;
use registry::settings::PRUNE_EARLY;

use super::by_ranges;
use super::counters::NOT_PLANNED;
use super::mode::PruneMode;
use super::pruner::Pruner;
use super::reason::RefusalReason;
use super::server::{
    Condition, OpenTable, PlanSource, PlannerTable, PruneAssumptions, PruneSteps, Queries,
    Statement,
};

/// The mode for queries that run once, where their caller has `offered` one.
///
/// Pruning is allowed only if it may help: the caller must keep a copy of the queries to plan them again.
pub fn mode_for_one_run(queries: Queries, offered: PruneMode) -> PruneMode {
    let may_help = queries.may_have_partitions() && !queries.name_their_partition();
    if may_help { accept(queries, offered) } else { PruneMode::Reused }
}

/// The same for the next plan of a prepared statement.
pub fn mode_for_prepared(source: PlanSource, offered: PruneMode, is_custom: bool) -> PruneMode {
    // Drivers prepare most statements to run them once, so the first plan is taken to be the only one.
    let may_prune = match is_custom {
        true => source.is_unplanned() || !source.needs_custom_costs(),
        false => source.is_unplanned() && !source.parameters().is_given(),
    };
    let queries = source.queries();
    if may_prune && queries.may_have_partitions() {
        accept(queries, offered)
    } else {
        PruneMode::Reused
    }
}

fn accept(queries: Queries, offered: PruneMode) -> PruneMode {
    match offered {
        // A rule's queries share a snapshot, and the first could change what the second is pruned by.
        _ if queries.are_several() => PruneMode::Unchecked,
        // A portal starts a query that only reads as soon as the portal is opened.
        PruneMode::Portal if queries.only_read() => PruneMode::AtOnce,
        _ => offered,
    }
}

/// The mode that a plan was made in.
pub fn mode_of(assumptions: Option<PruneAssumptions>) -> PruneMode {
    assumptions.map_or(PruneMode::Reused, PruneAssumptions::mode)
}

/// Whether the executor has nothing left to prune as it starts.
pub fn is_complete(assumptions: PruneAssumptions) -> bool {
    assumptions.mode().refusal().is_none() && assumptions.refusal().is_none()
}

/// Whether a plan lacks partitions, or is a generic one that was made without the conditions which later runs need to be
/// pruned by key ranges.
pub fn is_single_use(statement: Statement, is_custom: bool) -> bool {
    let assumptions = statement.assumptions().filter(|it| it.mode().refusal().is_none());
    assumptions.is_some_and(|it| it.has_pruned() || (!is_custom && statement.num_leaves() > 1))
}

/// Takes from `table` the partitions that this execution will not need. Those that the planner must still lock stay, and
/// are returned. With the setting off, the plan keeps them all, and `EXPLAIN` can say whether the setting would help.
pub fn prune(table: PlannerTable<'_>) -> Option<Bitmapset<'_>> {
    if let Some(assumptions) = table.is_topmost().then(|| table.assumptions()).flatten() {
        assumptions.set_pruned_below(false);
    }
    let mut live = table.live();
    // With one leaf stock has no Append, and nothing is left to gain.
    let has_more_below = || table.assumptions().is_some() && !table.first_is_leaf();
    if live.is_empty() || (live.num_members() == 1 && table.is_topmost() && !has_more_below()) {
        return None;
    }
    table.open(|open, steps| {
        if let Some(reason) = mode_of(table.assumptions()).refusal() {
            refuse(table, open, steps, &live, reason);
            return None;
        }
        let assumptions = table.begin_assumptions();
        let counter = PRUNE_EARLY.is_on().then_some(&NOT_PLANNED);
        let pruner = Pruner { assumptions, parameters: table.parameters(), counter };
        let default = open.table.default_partition().filter(|&default| live.is_member(default));
        let before = live.num_members();
        let mut lock_only = narrow(pruner, table, open, steps, &mut live);
        if !PRUNE_EARLY.is_on() {
            return None;
        }
        if !lock_only.is_empty() || (!open.is_topmost && live.num_members() < before) {
            assumptions.set_pruned_below(true);
        }
        // `ATTACH PARTITION` locks the default partition, to keep queries from missing the rows that it moves.
        lock_only.extend(default.filter(|&default| !live.is_member(default)));
        for partition in lock_only.members() {
            assumptions.add_locked(&[open.table.oids()[partition]], open.lock_mode);
        }
        live.add_members(&lock_only);
        table.keep_only(&live);
        pg::injection_point(c"pg-amapi-pruned-while-planning");
        Some(lock_only)
    })?
}

/// Prunes `live`, and returns the partitioned partitions that have gone because none of their own is left.
fn narrow<'a>(
    pruner: Pruner<'a>,
    table: PlannerTable<'a>,
    open: OpenTable,
    steps: PruneSteps<'a, '_>,
    live: &mut Bitmapset<'a>,
) -> Bitmapset<'a> {
    // The executor prunes nothing in a partitionwise plan, or without an Append.
    let if_changing = if table.may_go_partitionwise() {
        Some(RefusalReason::Partitionwise)
    } else {
        table.may_have_one_leaf().then_some(RefusalReason::Changing)
    };
    let outcome = pruner.by_steps(steps, live, if_changing);
    if let Err(refusal) = outcome {
        pruner.refuse(refusal);
    }
    if steps.prunes_later {
        pruner.refuse(RefusalReason::Subquery.into());
    }
    if outcome.is_err_and(|it| it.reason == RefusalReason::Error) {
        return Bitmapset::new(pruner.context());
    }
    by_ranges::prune_with_subpartitions(pruner, table, open, live)
}

/// Says why the table is left to stock, if there is anything that it might have been pruned by.
fn refuse(
    table: PlannerTable,
    open: OpenTable,
    steps: PruneSteps,
    live: &Bitmapset,
    reason: RefusalReason,
) {
    let has_ranges = || by_ranges::usable(table, open, live).next().is_some();
    if PRUNE_EARLY.is_on() && (!steps.is_empty() || has_ranges()) {
        reason.count();
        // A generic plan may yet be pruned as it starts.
        if reason != RefusalReason::Reused || table.parameters().is_given() {
            table.begin_assumptions().add_refusal(reason.into());
        }
    }
}

/// Calls `each` with the conditions by which a generic plan's runs may prune this table.
pub fn conditions<'a>(table: PlannerTable<'a>, each: impl FnMut(Condition<'a>)) {
    if mode_of(table.assumptions()) == PruneMode::Reused && !table.parameters().is_given() {
        table.open(|open, _| by_ranges::usable(table, open, &table.live()).for_each(each));
    }
}
