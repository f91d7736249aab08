//! `EXPLAIN (PG_AMAPI)`, to which features add their lines.

use pg::executor::ExplainOption;

use crate::{prune, scans};

pub static OPTION: ExplainOption =
    ExplainOption { name: c"pg_amapi", node: scans::describe, statement: prune::describe };
