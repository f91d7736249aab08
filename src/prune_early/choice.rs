//! Letting a prepared statement settle on its generic plan, where the server would go on with custom ones.
//!
//! The server compares the cost of all a generic plan's partitions with that of the few in a custom plan. So it
//! rejects the plan, but keeps it. It does the same under `LIMIT $1`, which it takes to want a tenth of all rows.
//! Such a plan is *optional*: each run uses it if what it will read of that is as good.

use core::cell::Cell;
use core::ffi::c_int;

use pg::sys;

use super::leave::{Caller, Leave};
use super::server::{Census, Expression, Parameters, Plan, Source, Statement, Value};

/// The cost of what survives is a rough figure, and the server charges too little for planning.
const SLACK: f64 = 1.1;
/// The wait for another generic plan grows fourfold so many times at most.
const MOST_SETBACKS: u32 = 3;

/// What a prepared statement on partitions remembers of its plans.
#[derive(Default)]
pub struct Account {
    /// The most that any custom plan has had.
    largest: Cell<Census>,
    fewest_leaves: Cell<Option<u32>>,
    has_used_workers: Cell<bool>,
    /// How many custom plans are as much work as one generic plan. It is 0 if that is of no use.
    price: Cell<u32>,
    /// How many custom plans it has made for want of a generic one.
    paid: Cell<u32>,
    /// How many the last generic plan has spared it.
    saved: Cell<u32>,
    /// How many generic plans in a row have saved less than their price.
    setbacks: Cell<u32>,
}

/// What a run of an optional plan must keep within.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub cost: f64,
    pub relations: Census,
    /// A run that prunes nothing must have no more than this, since custom plans can prune by more.
    pub fewest_leaves: u32,
}

/// The cursor options for a custom or a generic plan.
pub fn options(source: Source, caller: Caller, custom: bool) -> c_int {
    let options = source.options() | Leave::of(source, caller, custom).to_options();
    // Workers would be chosen for the cost of every partition, and with them scans that suit no single one.
    let is_serial = |account: &Account| !account.has_used_workers.get() && source.chooses_by_cost();
    match !custom && source.account().is_some_and(is_serial) {
        true => options & !(sys::CURSOR_OPT_PARALLEL_OK as c_int),
        false => options,
    }
}

/// Whether a run of this generic plan may cost less than the planner has said.
#[inline]
pub fn may_cost_less(statement: Statement) -> bool {
    statement.prunes() || statement.unknown_limit().is_some()
}

/// The cost of a run that is left with this share of the scans. All that lies above those is taken to shrink as they do.
pub fn cost(statement: Statement, share: Option<f64>, parameters: Parameters) -> f64 {
    let Some(share) = share else { return f64::INFINITY };
    let Some(limit) = statement.unknown_limit() else { return statement.cost() * share };
    let value =
        |it: Expression| Some(Value::judge(it).ok()?.compute(parameters)?.bigint()?.max(0) as f64);
    let wanted = value(limit.count).zip(limit.offset.map_or(Some(0.0), value));
    let part = wanted.map_or(1.0, |(count, offset)| (count + offset) / limit.rows.max(1.0));
    limit.startup * share + limit.run * part.min(share)
}

/// Takes a new plan into account.
pub fn made(source: Source, plan: Plan, custom: bool) {
    let Some(statement) = plan.statements().only() else { return };
    // A custom plan has notes if it may have partitions.
    if custom && statement.notes().is_some() && source.chooses_by_cost() {
        let (account, census) = (source.open_account(), statement.census());
        account.largest.set(account.largest.get().max(census));
        account
            .fewest_leaves
            .set(Some(census.leaves.min(account.fewest_leaves.get().unwrap_or(u32::MAX))));
        account.has_used_workers.set(account.has_used_workers.get() || statement.is_parallel());
    }
    if let Some(account) = source.account().filter(|_| !custom) {
        // Planning a foreign table can wait for its server.
        let is_of_use = may_cost_less(statement) && !statement.has_foreign_table();
        let [generic, custom] =
            [statement.census(), account.largest.get()].map(|it| it.leaves + it.branches + 1);
        account.price.set(if is_of_use { generic.div_ceil(custom) } else { 0 });
    }
}

/// Whether to make another generic plan, though the server would make a custom one. That is done once custom
/// plans have been as much work, and less often while generic plans are invalidated before they have paid.
#[inline]
pub fn wants_generic(source: Source) -> bool {
    let Some(account) = source.account() else { return false };
    let price = account.price.get();
    if price == 0 || !source.chooses_by_cost() || source.valid_generic_plan().is_some() {
        return false;
    }
    let setbacks = if account.saved.get() >= price { 0 } else { account.setbacks.get() };
    account.paid.set(account.paid.get().saturating_add(1));
    let is_due = account.paid.get() >> (2 * setbacks) > price;
    if is_due {
        account.setbacks.set(MOST_SETBACKS.min(setbacks + 1));
        account.paid.set(0);
        account.saved.set(0);
    }
    is_due
}

/// Those of the statement's custom plans, if its generic plan may stand in for one.
#[inline]
pub fn bounds(source: Source) -> Option<Bounds> {
    let account = source.account().filter(|_| source.chooses_by_cost())?;
    Some(Bounds {
        cost: source.mean_custom_cost()? * SLACK,
        relations: account.largest.get(),
        fewest_leaves: account.fewest_leaves.get()?,
    })
}

/// An optional plan has been used.
pub fn spared(source: Source) {
    source.account().inspect(|account| account.saved.set(account.saved.get().saturating_add(1)));
}
