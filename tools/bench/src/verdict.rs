//! What the figures mean, in plain words.

use crate::contender::{CHOICES, Choice, STOCK, TUNED};
use crate::results::{Cell, Comparison, Results};
use crate::stats::median;
use crate::workload::WARM_UP;

/// Fewer faults than this cost a transaction under a tenth of a millisecond.
const CLIFF_FAULTS: f64 = 20.0;
/// A difference of less than this is taken for none.
const SAME: f64 = 1.05;

/// One recommendation, and any warnings.
pub fn verdict(results: &Results) -> String {
    let mut lines = vec![recommendation(results)];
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
    lines.join("\n\n") + "\n"
}

/// The least effort from which no greater one surely gains, among the choices that are slower than stock on no statement, nor on
/// pooled connections.
fn recommendation(results: &Results) -> String {
    let over_stock = |rows: &[Comparison], name: &str| {
        rows.iter().find(|it| it.server == name && it.baseline == STOCK)?.ratio
    };
    let slower = |choice: &Choice| {
        let statement = results.statements.iter().find(|it| it.is_slower(choice.name, STOCK));
        let pooled = over_stock(&results.pooled_overall, choice.name);
        let loses_pooled = pooled.is_some_and(|it| it.high * SAME < 1.0);
        let quoted = statement.map(|it| format!("\"{}\"", it.label()));
        quoted.or_else(|| loses_pooled.then(|| "pooled connections".into()))
    };
    let (mut best, mut gain, mut passed_over) = (&CHOICES[0], 1.0, None);
    for choice in &CHOICES {
        let Some(ratio) = over_stock(&results.overall, choice.name) else { continue };
        if ratio.low > gain * SAME {
            match slower(choice) {
                None => (best, gain, passed_over) = (choice, ratio.mean, None),
                Some(loss) => passed_over = Some((choice.name, loss)),
            }
        }
    }

    let mut text = format!("**{}.** ", best.advice);
    let is_unsure =
        results.overall.iter().filter_map(|it| it.ratio).any(|it| it.low <= SAME && it.high > 1.5);
    match over_stock(&results.overall, best.name) {
        Some(ratio) => {
            text += &format!("That has {ratio} times stock's throughput on fresh connections")
        }
        None if passed_over.is_some() => text += "Nothing gains without a loss",
        None if is_unsure => text += "This run was too short to show a gain; use more --rounds",
        None => text += "Nothing gains 5% for certain",
    }
    if let Some(ratio) = over_stock(&results.pooled_overall, best.name) {
        text += &format!(", and {ratio} on pooled ones");
    }
    text += ".";
    if let Some((name, loss)) = passed_over {
        text += &format!(" The server \"{name}\" gains more, but is slower on {loss}.");
    }
    match [&results.cells, &results.pooled].map(|cells| is_on_cliff(cells)) {
        [true, true] => text + " Stock is on the cliff.",
        [true, false] => text + " Stock is on the cliff, but only on fresh connections.",
        _ => text,
    }
}

/// Stock is on the cliff if it takes many faults that a tuned malloc does not.
fn is_on_cliff(cells: &[Cell]) -> bool {
    let faults = |cell: &Cell, name| Some(median(&cell.runs_of(name)?.faults_per_transaction));
    let mut each = cells.iter().filter_map(|cell| faults(cell, STOCK).zip(faults(cell, TUNED)));
    each.any(|(stock, tuned)| stock - tuned >= CLIFF_FAULTS && stock >= 2.0 * tuned)
}

#[test]
fn it_recommends_the_least_effort_that_surely_gains_and_slows_nothing() {
    use crate::contender::{BOTH, PATCHED, SCANNING};
    use crate::stats::Ratio;
    let comparison = |&(server, low, high): &(&str, f64, f64)| Comparison {
        server: server.into(),
        baseline: STOCK.into(),
        ratio: Some(Ratio { mean: (low + high) / 2.0, low, high }),
    };
    let advise = |gains: &[(&str, f64, f64)], slow_on: &str| {
        let times =
            vec![(STOCK.into(), vec![1.0, 1.0, 1.0]), (slow_on.into(), vec![2.0, 2.1, 2.0])];
        let statement = crate::statements::Statement {
            mode: crate::mode::Mode::Simple,
            text: "select 1".into(),
            times,
        };
        let overall = gains.iter().map(comparison).collect();
        recommendation(&Results { overall, statements: vec![statement], ..Results::default() })
    };
    assert!(advise(&[(PATCHED, 0.98, 1.04)], "").starts_with("**Stay on stock.** Nothing gains"));
    assert!(advise(&[(PATCHED, 0.7, 5.0)], "").contains("too short"));
    let gains = [(SCANNING, 3.0, 3.2), (PATCHED, 3.1, 3.3), (BOTH, 9.0, 9.2)];
    assert!(advise(&gains[..2], "").starts_with("**Preload the module, and turn"));
    assert!(
        advise(&gains, "")
            .contains("`pg_amapi.partition_scan` on.** That has 9.10 (9.00 to 9.20) times")
    );
    let text = advise(&gains, BOTH);
    assert!(
        text.starts_with("**Preload the module, and") && text.ends_with("slower on \"select 1\"."),
        "{text}"
    );
    let [overall, pooled_overall] =
        [(3.0, 3.2), (0.8, 0.9)].map(|(low, high)| vec![comparison(&(SCANNING, low, high))]);
    let text = recommendation(&Results { overall, pooled_overall, ..Results::default() });
    assert!(text.starts_with("**Stay on") && text.ends_with("on pooled connections."), "{text}");
}
