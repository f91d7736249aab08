//! What the measurements give, together.

use serde::{Deserialize, Serialize};

use super::{
    elsewhere, joins, keeping, locks, lookups, memory, partition_scan, patched_scans, peaks, plain,
    plans, pruning, ranges, scans, settled, traps, web_app, workloads,
};

/// The part of the results that is not throughput. What was not measured is empty.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Costs {
    pub lookups: Vec<lookups::Lookup>,
    pub memory: Vec<memory::Memory>,
    pub keeping: Vec<keeping::Keeping>,
    pub peaks: Vec<peaks::Peak>,
    pub elsewhere: Vec<elsewhere::Elsewhere>,
    pub scans: Vec<scans::Shape>,
    pub workloads: Vec<workloads::Cell>,
    pub pruning: Vec<pruning::Growth>,
    pub plain: Vec<plain::Row>,
    pub in_vain: Vec<plain::Row>,
    pub joins: Vec<joins::Row>,
    pub settled: Vec<settled::Row>,
    pub ranges: Vec<ranges::Case>,
    pub traps: Vec<traps::Row>,
    pub generic_plans: Vec<locks::Generic>,
    pub few_locks: Vec<locks::Plain>,
    pub strong_locks: Vec<locks::Strong>,
    pub partition_scans: Vec<partition_scan::Row>,
    pub many_partitions: Vec<partition_scan::Row>,
    pub scan_memory: Vec<partition_scan::Row>,
    pub plans: Vec<plans::Row>,
    pub peers: Vec<partition_scan::Row>,
    pub patched_scans: Vec<patched_scans::Row>,
    pub web_app: Vec<web_app::Count>,
    pub web_app_times: Vec<web_app::Time>,
}

impl Costs {
    pub fn sections(&self) -> impl Iterator<Item = (&'static str, String)> {
        fn section<Row>(rows: &[Row], table: fn(&[Row]) -> String) -> Option<String> {
            (!rows.is_empty()).then(|| table(rows))
        }
        let all = [
            ("Lookups", section(&self.lookups, lookups::table)),
            ("Memory", section(&self.memory, memory::table)),
            ("Keeping memory", section(&self.keeping, keeping::table)),
            ("Peaks", section(&self.peaks, peaks::table)),
            ("Other workloads", section(&self.elsewhere, elsewhere::table)),
            ("Scans", section(&self.scans, scans::table)),
            ("Instructions", section(&self.workloads, workloads::table)),
            ("Pruning", section(&self.pruning, pruning::table)),
            ("Beside a plain table", section(&self.plain, plain::table)),
            ("Pruning in vain", section(&self.in_vain, plain::table_in_vain)),
            ("Joins", section(&self.joins, joins::table)),
            ("Prepared statements", section(&self.settled, settled::table)),
            ("Key ranges", section(&self.ranges, ranges::table)),
            ("Traps", section(&self.traps, traps::table)),
            ("Generic plans", section(&self.generic_plans, locks::generic_table)),
            ("Few locks", section(&self.few_locks, locks::plain_table)),
            ("Strong locks", section(&self.strong_locks, locks::strong_table)),
            ("Partition scans", section(&self.partition_scans, partition_scan::table)),
            ("Many partitions", section(&self.many_partitions, partition_scan::table)),
            ("Memory of partition scans", section(&self.scan_memory, partition_scan::memory_table)),
            ("Plans", section(&self.plans, plans::table)),
            ("Partition scans on other servers", section(&self.peers, partition_scan::table)),
            ("Partition scans, patched", section(&self.patched_scans, patched_scans::table)),
            ("A web application", section(&self.web_app, web_app::count_table)),
            ("A web application's times", section(&self.web_app_times, web_app::time_table)),
        ];
        all.into_iter().filter_map(|(title, table)| Some((title, table?)))
    }
}
