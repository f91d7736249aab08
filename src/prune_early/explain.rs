//! What came of pruning early, for `EXPLAIN (PG_AMAPI)`.

use pg::explain::Explain;

use super::locking;
use super::planning::Record;
use super::server::Statement;

pub fn describe(statement: Statement, output: Explain) {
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
