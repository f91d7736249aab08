//! The C ABI. cbindgen copies these comments into the header.

use pg::sys::{self, List, PlannerInfo};
use registry::settings::JOIN_COSTS;

use super::server::Append;

/// For the patches: lowers the cost of an Append or a MergeAppend that will be pruned for each scan.
///
/// # Safety
///
/// The planner has just costed `path`, which has these subpaths.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_join_costs_lower(
    root: *mut PlannerInfo,
    path: *mut sys::Path,
    subpaths: *mut List,
) {
    if JOIN_COSTS.is_on() {
        // SAFETY: The path is new, so nothing has read its cost yet.
        unsafe { Append::with(root, path, subpaths, super::lower) }
    }
}
