//! Costs an Append for the children that run-time pruning leaves each scan, where the planner charges for all.
//!
//! Take a join on the partition key. The planner makes a parameterized Append path for the inner side of a
//! nested loop, and costs it. The server's own pruning steps then tell how many partitions one outer row leaves
//! at each level, and so each child's *chance* of being scanned. The path gets the children's costs weighed by
//! those chances, and what the executor pays for having the other children at all.

#![deny(unsafe_code)]

mod counters;
#[allow(unsafe_code)]
mod exports;
#[allow(unsafe_code)]
mod server;

use registry::{Feature, declared};
use server::{Append, Cost, Level, Step, Subpath, unit_costs};

pub static FEATURE: Feature = Feature {
    counters: counters::ALL,
    obstacle: || registry::settings::JOIN_COSTS.obstacle(),
    ..declared::JOIN_COSTS
};

/// What the executor does for a scan, in operators. It prunes, and it tells each child of the new parameters.
const PRUNING: f64 = 20.0;
const RESCANNING_A_CHILD: f64 = 1.5;
/// And what it does once for each child, also if that is never scanned.
const STARTING_A_CHILD: f64 = 80.0;

/// How likely a scan is to read a relation, if outer rows go to all partitions alike, and if they go where the rows are.
type Chances = [f64; 2];

fn lower(append: &Append) {
    // The planner puts a table's descendants next to each other in the range table.
    let rt_indexes = || append.children().map(|child| child.rt_index);
    let (Some(first), Some(last)) = (rt_indexes().min(), rt_indexes().max()) else { return };
    let chances = append.scratch.collect(core::iter::repeat_n([0.0; 2], last - first + 1));
    let mut record = |rt_index: usize, its: Chances| {
        if (first..=last).contains(&rt_index) {
            chances[rt_index - first] = its;
        }
    };
    let is_pruned = spread(append.top(), [1.0; 2], &mut record);
    if !is_pruned {
        return;
    }
    // Which of the two holds is not known.
    let [even, skewed] =
        [0, 1].map(|way| cost(append, |child| chances[child.rt_index - first][way]));
    let cost = if even.total > skewed.total { even } else { skewed };
    if cost.total < append.cost().total {
        append.set_cost(cost);
        counters::LOWERED.add(1);
    }
}

/// Records the chances of a table's descendants by their range table indexes, and says whether any level is pruned.
fn spread(level: Level, own: Chances, record: &mut impl FnMut(usize, Chances)) -> bool {
    let survivors = level.last_step().and_then(|step| survivors(&level, step));
    let count = level.partitions().count() as f64;
    let tuples: f64 = level.partitions().map(|partition| partition.tuples).sum();
    let mut is_pruned = survivors.is_some();
    for partition in level.partitions() {
        let shares =
            [1.0 / count, if tuples > 0.0 { partition.tuples / tuples } else { 1.0 / count }];
        let its =
            [0, 1].map(|way| own[way] * survivors.map_or(1.0, |it| (it * shares[way]).min(1.0)));
        record(partition.rt_index, its);
        if let Some(below) = level.below(partition) {
            is_pruned |= spread(below, its, record);
        }
    }
    is_pruned
}

/// How many partitions a step leaves at most, if that is known.
fn survivors(level: &Level, step: usize) -> Option<f64> {
    match level.step(step) {
        Step::Equal { columns } => Some(level.most_with_prefix(columns).into()),
        Step::Union(steps) => steps.map(|step| survivors(level, step)).sum(),
        Step::Intersection(steps) => {
            steps.filter_map(|step| survivors(level, step)).reduce(f64::min)
        }
        Step::Other => None,
    }
}

fn cost(append: &Append, chance: impl Fn(&Subpath) -> f64) -> Cost {
    let expected =
        |of: fn(&Subpath) -> f64| append.children().map(|it| chance(&it) * of(&it)).sum::<f64>();
    let all = |of: fn(&Subpath) -> f64| append.children().map(|it| of(&it)).sum::<f64>();
    let ((operator, random_page), count) = (unit_costs(), all(|_| 1.0));
    // The Append's own work, and any sorts, shrink as its children's does.
    let share = expected(|it| it.cost.total) / all(|it| it.cost.total).max(f64::MIN_POSITIVE);
    // But workers cannot share one child that is not partial as they share many.
    let total = (append.cost().total * share).max(expected(|it| it.cost.total));
    let startup = (append.cost().startup * share).max(expected(|it| it.cost.startup)).min(total);
    // Its rows are still those of all the children, so a part of them is cheap enough as it is.
    let run = if append.is_read_in_part() {
        append.cost().total - append.cost().startup
    } else {
        total - startup
    };

    let mut overhead = (PRUNING + RESCANNING_A_CHILD * count) * operator;
    // As with an index scan, the cost of a path with parameters is that of one among so many loops.
    if let Some(loops) = append.loops() {
        // Each child was costed as if every loop came to it, and so found its pages in the cache.
        let fetches = loops * expected(|it| it.rows + 1.0);
        let [real, assumed] =
            [all(|it| it.pages), expected(|it| it.pages)].map(|it| append.pages_read(fetches, it));
        let once = STARTING_A_CHILD * count * operator + (real - assumed).max(0.0) * random_page;
        overhead += once / loops;
    }
    Cost { startup: startup + overhead, total: startup + overhead + run }
}
