//! Each feature as a server has it that lacks its code. The feature's own `FEATURE` overrides the rest of this.

use core::ffi::{CStr, c_void};

use pg::executor::{Executor, PlanState};
use pg::explain::{Explain, Lines};
use pg::node::List;
use pg::setting::{self, Checks};
use pg::sys::GucSource;

use crate::{Feature, NO_EFFECT, settings};

const NO_PATCH: &CStr = c"this server lacks the patch";
const NOT_PRELOADED: &CStr =
    c"this server lacks the patch, and the module is not in shared_preload_libraries";

/// Each line has a feature's main setting and any others, the reason why it is not active, and its lines in `EXPLAIN`.
macro_rules! declare {
    ($($name:literal: [$main:ident $(, $setting:ident)*], $reason:expr, $lines:expr;)*) => {
        $(#[doc = concat!("See [`settings::", stringify!($main), "`].")]
        pub static $main: Feature = Feature {
            name: $name,
            settings: &[&settings::$main $(, &settings::$setting)*],
            counters: &[],
            lines: $lines,
            view: None,
            start: || (),
            obstacle: || Some($reason),
        };)*

        /// How many features there are.
        pub const COUNT: usize = [$($name),*].len();
        /// In the order of their patches.
        pub static ALL: [&Feature; COUNT] = [$(&$main),*];
        /// For the main setting of each, where nobody has loaded the feature.
        pub(crate) static WARNINGS: [Checks; COUNT] = [$({
            extern "C" fn check<T: Default + PartialEq>(value: &T, _: *mut c_void, source: GucSource) -> bool {
                warn_if_turned_on(&$main, *value != T::default(), source);
                true
            }
            Checks { switch: Some(check), integer: Some(check) }
        }),*];
    };
}

declare! {
    c"share_routines": [SHARE_ROUTINES], c"this server is not patched", Lines::NONE;
    c"keep_memory": [KEEP_MEMORY, KEEP_MEMORY_TOTAL], NOT_PRELOADED, Lines::NONE;
    c"lazy_scans": [LAZY_SCANS], NO_PATCH, Lines { for_node: no_lazy_scans, ..Lines::NONE };
    c"remember_sizes": [REMEMBER_SIZES], NO_PATCH, Lines::NONE;
    c"fast_lookups": [FAST_LOOKUPS], NO_PATCH, Lines::NONE;
    c"fast_planning": [FAST_PLANNING], NO_PATCH, Lines::NONE;
    c"prune_early": [PRUNE_EARLY], NO_PATCH, Lines { for_plan: no_early_pruning, ..Lines::NONE };
    c"key_ranges": [KEY_RANGES], NO_PATCH, Lines::NONE;
    c"join_costs": [JOIN_COSTS], NO_PATCH, Lines::NONE;
    c"bulk_locks": [BULK_LOCKS, DEBUG_MIN_BULK_LOCKS], NO_PATCH, Lines::NONE;
    c"partition_scan": [PARTITION_SCAN, DEBUG_FORCE_PARTITION_SCAN], NOT_PRELOADED, Lines::NONE;
}

fn warn_if_turned_on(feature: &Feature, is_on: bool, source: GucSource) {
    if let Some(reason) = (feature.obstacle)().filter(|_| is_on && setting::is_being_chosen(source))
    {
        pg::error!(c"pg_amapi").warn(NO_EFFECT, (feature.name, reason));
    }
}

fn no_lazy_scans(node: PlanState, _: List, output: Explain) {
    if node.is_append() {
        output.text(c"Lazy Scans Inactive", NO_PATCH);
    }
}

fn no_early_pruning(executor: Executor, output: Explain) {
    if executor.can_prune() {
        output.text(c"Not Pruned Early", NO_PATCH);
    }
}
