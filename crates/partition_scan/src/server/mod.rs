//! All that touches the server.

mod advice;
mod cache;
mod columns;
mod executor;
pub mod patches;
mod planner;
mod ranges;
mod scan_plan;

pub use advice::explain as explain_advice;
pub use planner::explain_reason;

/// Sets the planner's hook. The other hooks are set only once a query needs them.
pub fn start() {
    planner::hook();
    // SAFETY: The methods are static. A parallel worker finds them by their name.
    unsafe { pg::sys::RegisterCustomScanMethods(executor::PLAN_METHODS) }
}
