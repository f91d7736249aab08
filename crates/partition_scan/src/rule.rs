//! When one plan may serve all the partitions.
//!
//! It saves planning each of them, and may be a worse plan for some. So it is kept only where it reads so little that it cannot
//! lose much more than it saves.

use registry::settings::DEBUG_FORCE_PARTITION_SCAN;

use crate::reason::Reason;

const MIN_PARTITIONS: usize = 4;
/// Planning a partition takes about as long as a scan of this cost, or as fetching so many rows.
const COST_PER_PARTITION: f64 = 25.0;
const ROWS_PER_PARTITION: f64 = 50.0;
/// No plan for a partition of so few pages can be far wrong.
const FEW_PAGES: u32 = 8;

/// `reason` as an error if `applies`, unless the node is forced. This is for reasons that are only about speed.
pub fn unless(applies: bool, reason: Reason) -> Result<(), Reason> {
    if applies && !DEBUG_FORCE_PARTITION_SCAN.is_on() { Err(reason) } else { Ok(()) }
}

pub fn check_count(partitions: usize) -> Result<(), Reason> {
    unless(partitions < MIN_PARTITIONS, Reason::Few)
}

/// Whether a partition's statistics will do. `analyzed_pages` is its size when they were taken, or 0.
pub fn has_statistics(pages: u32, analyzed_pages: u32) -> bool {
    pages.saturating_sub(FEW_PAGES) / 2 <= analyzed_pages
}

/// Whether this share of the partitions is so small that searching it is as good as pruning.
pub fn is_few(share: f64) -> bool {
    share <= 1.0 / MIN_PARTITIONS as f64
}

/// The scan that the planner has chosen for the stand-in.
pub struct Choice {
    pub partitions: usize,
    pub is_sequential: bool,
    /// For all the partitions, if the scan runs to its end.
    pub cost: f64,
    pub rows_fetched: f64,
    /// How much of the scan is expected to run, which is less than 1 under a `LIMIT`.
    pub fraction: f64,
    /// Whether it is a nested loop's inner side that may search most partitions many times.
    pub is_unpruned_inner: bool,
    pub is_pruned_at_run_time: bool,
    /// Whether it filters by a column that another index begins with.
    pub has_rival_index: bool,
}

pub fn check_choice(choice: &Choice) -> Result<(), Reason> {
    let is_large = |fraction: f64| {
        let share = fraction / choice.partitions as f64;
        choice.cost * share > COST_PER_PARTITION || choice.rows_fetched * share > ROWS_PER_PARTITION
    };
    unless(choice.is_sequential, Reason::Sequential)?;
    unless(is_large(choice.fraction), Reason::Large)?;
    unless(choice.is_unpruned_inner, Reason::Inner)?;
    // The merged statistics do not say in which partitions the rows that pass the filter lie. That matters if pruning
    // leaves only some partitions, or if the scan is cheap only because it is expected to stop early.
    unless(choice.has_rival_index && (choice.is_pruned_at_run_time || is_large(1.0)), Reason::Rival)
}
