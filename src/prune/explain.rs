//! What came of pruning early, for `EXPLAIN (PG_AMAPI)`.

use pg::executor::Explain;
use pg::pruning::Statement;

use super::feature::FEATURE;
use super::locking;
use super::planning::Record;

pub fn describe(statement: Statement, output: Explain) {
    if let Some(reason) = FEATURE.reason() {
        if statement.prunes() {
            output.text(c"Not Pruned Early", reason);
        }
        return;
    }
    let record = Record::of(statement);
    if let Some(record) = record.filter(|it| it.pruned > 0) {
        output.count(c"Partitions Not Planned", record.pruned);
    }
    match locking::outcome(statement).or_else(|| Some(Err(record?.refusal?))) {
        Some(Ok(spared)) => output.count(c"Partitions Not Locked", spared.locks),
        Some(Err(reason)) => output.text(c"Not Pruned Early", reason.words()),
        None => {}
    }
}
