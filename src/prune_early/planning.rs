//! Pruning while a plan is made that will run only once.

use core::ffi::c_int;

use pg::{Local, injection_point, sys};

use super::counters::NOT_PLANNED;
use super::reason::Reason;
use super::server::{Lasts, Mark, Plan, Source, Statement, Table};
use super::start::{Caller, Start};

/// The server weighs a generic plan against the mean cost of so many custom ones.
const TRIALS: i64 = 5;

/// Whether any cost has been left out of a statement's total.
static COSTS_LEFT_OUT: Local<bool> = Local::new(false);

/// Whether a plan may be pruned. It reaches the planner among the cursor options.
#[derive(Clone, Copy)]
pub struct Leave(pub Result<Start, Reason>);

impl Leave {
    /// Each has one more of `PROMISES` than the last. So the first is what a caller gets that passes nothing.
    const ALL: [Result<Start, Reason>; 4] =
        [Err(Reason::Reused), Err(Reason::Later), Ok(Start::Open), Ok(Start::Closed)];
    const PROMISES: [u32; 3] =
        [sys::CURSOR_OPT_SINGLE_USE, sys::CURSOR_OPT_STARTS_AT_ONCE, sys::CURSOR_OPT_ENDS_AT_ONCE];

    pub fn to_options(self) -> c_int {
        Self::PROMISES.iter().take(self.bits() as usize).sum::<u32>() as c_int
    }

    pub fn from_options(options: c_int) -> Self {
        Self(Self::ALL[Self::PROMISES.iter().take_while(|&it| options as u32 & it != 0).count()])
    }

    fn bits(self) -> u32 {
        Self::ALL.iter().position(|&it| it == self.0).unwrap_or(0) as u32
    }

    fn from_bits(bits: u32) -> Self {
        Self(Self::ALL[bits as usize & 3])
    }

    /// For a plan of a prepared statement.
    pub fn of(source: Source, caller: Caller, custom: bool) -> Self {
        let (customs, total_cost) = source.custom_plans();
        // Drivers prepare most statements to run them once, so the first plan is taken to be the only one.
        let is_first = customs == 0 && source.generic_plans() == 0;
        let is_single = match custom {
            false => is_first && !source.has_parameters(),
            // Cheaper trials would keep a statement from the generic plan that it gets on stock.
            true => {
                is_first || source.is_always_custom() || (customs >= TRIALS && total_cost > 0.0)
            }
        };
        Self(if is_single { caller.start(source.queries()) } else { Err(Reason::Reused) })
    }
}

/// What has come of pruning one plan. It is kept in the plan's mark.
#[derive(Clone, Copy)]
pub struct Record {
    leave: Leave,
    pub lasts: Lasts,
    /// Why the last table that was left to stock was.
    pub refusal: Option<Reason>,
    /// How many partitions were not planned, up to what fits.
    pub pruned: u32,
}

impl Record {
    pub fn new(leave: Leave) -> Self {
        Self { leave, lasts: Lasts::Transaction, refusal: None, pruned: 0 }
    }

    pub fn of(statement: Statement) -> Option<Self> {
        statement.mark().map(Self::read)
    }

    pub fn pack(self) -> u32 {
        let brief = u32::from(self.lasts == Lasts::Message);
        let pruned = self.pruned.min(u32::MAX >> 6);
        self.leave.bits() | brief << 2 | Reason::pack(self.refusal) << 3 | pruned << 6
    }

    fn read(mark: Mark) -> Self {
        let bits = mark.0.get();
        Self {
            leave: Leave::from_bits(bits),
            lasts: if bits & 4 != 0 { Lasts::Message } else { Lasts::Transaction },
            refusal: Reason::unpack(bits >> 3),
            pruned: bits >> 6,
        }
    }
}

/// How long the plan is right for, if it lacks partitions that stock's would have.
pub fn pruned_for(plan: Plan) -> Option<Lasts> {
    plan.statements().filter_map(Record::of).filter(|it| it.pruned > 0).map(|it| it.lasts).min()
}

/// Takes from `table` the partitions that the executor would prune as it starts.
pub fn prune(table: Table) {
    // With one child the executor has no Append to prune.
    let Some(mark) = table.mark().filter(|_| table.live() > 1) else { return };
    let Some(pruning) = table.pruning() else { return };
    let (mut record, before) = (Record::read(mark), table.live());
    let outcome = match record.leave.0 {
        Err(reason) => Err(reason),
        Ok(Start::Open) if table.may_go_partitionwise() => Err(Reason::Partitionwise),
        Ok(_) => pruning.run().ok_or(Reason::Error),
    };
    let (lasts, refusal) = match outcome {
        Ok(it) => (record.lasts.min(it.lasts), it.is_partial.then_some(Reason::Expression)),
        Err(reason) => (record.lasts, Some(reason)),
    };
    refusal.inspect(|reason| reason.count());
    let pruned = before - table.live();
    NOT_PLANNED.add(pruned.into());
    (record.lasts, record.pruned) = (lasts, record.pruned + pruned);
    mark.0.set(Record { refusal: refusal.or(record.refusal), ..record }.pack());
    injection_point(c"pg-amapi-pruned-while-planning");
}

/// What a custom plan adds to its statement's total, so that the mean is that of stock's plans.
pub fn cost_to_add(source: Source, plan: Plan, cost: f64) -> f64 {
    let (earlier, total) = source.custom_plans();
    if pruned_for(plan).is_some() {
        COSTS_LEFT_OUT.set(true);
        total / earlier.max(1) as f64
    } else if COSTS_LEFT_OUT.get() && total == 0.0 {
        cost * (earlier + 1) as f64
    } else {
        cost
    }
}
