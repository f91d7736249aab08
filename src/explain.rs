//! `EXPLAIN (PG_AMAPI)`, to which features add their lines.

use pg::executor::ExplainOption;

pub static OPTION: ExplainOption = ExplainOption {
    name: c"pg_amapi",
    #[cfg(feature = "lazy_scans")]
    node: crate::scans::describe,
    #[cfg(not(feature = "lazy_scans"))]
    node: |node, output| {
        if node.plan().is_append() {
            output.text(c"Lazy Scans Inactive", crate::scans::FEATURE.absence);
        }
    },
    #[cfg(feature = "prune_early")]
    statement: crate::prune::describe,
    #[cfg(not(feature = "prune_early"))]
    statement: |statement, output| {
        if statement.prunes() {
            output.text(c"Not Pruned Early", crate::prune::FEATURE.absence);
        }
    },
};
