//! What the figures mean, in plain words.

use crate::contender::{PATCHED, PRUNING, STOCK, TUNED};
use crate::results::{Cell, Results};
use crate::stats::{Ratio, median};
use crate::table::escape;
use crate::workload::WARM_UP;

/// Fewer faults than this cost a transaction under a tenth of a millisecond.
const CLIFF_FAULTS: f64 = 20.0;
/// A difference of less than this is taken for none.
const SAME: f64 = 1.05;

/// A Markdown list.
pub fn verdict(results: &Results) -> String {
    let mut lines = Vec::new();
    for (connections, cells, overall) in [
        ("On fresh connections", &results.cells, &results.overall),
        ("On pooled connections", &results.pooled, &results.pooled_overall),
    ] {
        lines.extend(cliff(cells).map(|cliff| format!("{connections}, {cliff}")));
        for row in overall.iter().filter(|row| [STOCK, TUNED].contains(&&*row.baseline)) {
            let (server, gain) = (escape(&row.server), gain(row.ratio));
            lines.push(format!("{connections}, {server} against {}: {gain}.", row.baseline));
        }
    }
    let turned_on =
        results.overall.iter().find(|it| it.server == PRUNING && it.baseline == PATCHED);
    lines.extend(turned_on.map(|row| {
        format!(
            "With `pg_amapi.prune_early` and `pg_amapi.join_costs` on, which change plans and locks, against off: {}.",
            gain(row.ratio)
        )
    }));
    for cell in results
        .cells
        .iter()
        .chain(&results.pooled)
        .filter(|cell| cell.runs.iter().any(|runs| !runs.warmed_up))
    {
        lines.push(format!(
            "Warning: with {}, some clients began with fewer than {WARM_UP} transactions behind them. \
             That run never left warm-up; use fewer clients or more --seconds.",
            cell.label()
        ));
    }
    lines.iter().map(|line| format!("- {line}\n")).collect()
}

/// Stock is on the cliff if it takes many faults that a tuned malloc does not.
fn cliff(cells: &[Cell]) -> Option<String> {
    let faults = |cell: &Cell, name| Some(median(&cell.runs_of(name)?.faults_per_transaction));
    let each =
        cells.iter().filter_map(|cell| Some((faults(cell, STOCK)?, faults(cell, TUNED)?, cell)));
    let (stock, tuned, cell) = each.max_by(|a, b| (a.0 - a.1).total_cmp(&(b.0 - b.1)))?;
    let on = stock - tuned >= CLIFF_FAULTS && stock >= 2.0 * tuned;
    Some(format!(
        "stock is {} the cliff: it takes {stock:.0} page faults a transaction, and {tuned:.0} when tuned ({}).",
        if on { "on" } else { "not on" },
        cell.label()
    ))
}

fn gain(ratio: Option<Ratio>) -> String {
    match ratio {
        Some(ratio) if ratio.low > 1.0 / SAME && ratio.high < SAME => "no difference".into(),
        Some(ratio) if ratio.low > 1.0 => format!("faster, {ratio} times the throughput"),
        Some(ratio) if ratio.high < 1.0 => format!("slower, {ratio} times the throughput"),
        _ => "the run was too short to tell; use more --rounds".into(),
    }
}

#[test]
fn a_gain_is_claimed_only_if_the_interval_shows_it() {
    for (low, high, words) in [
        (1.4, 1.6, "faster"),
        (0.7, 0.9, "slower"),
        (0.98, 1.03, "no difference"),
        (0.66, 5.19, "the run was too short"),
    ] {
        assert!(gain(Some(Ratio { mean: (low + high) / 2.0, low, high })).starts_with(words));
    }
}
