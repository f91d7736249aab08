//! The patch's way into the crate `keep_memory`, which has the feature itself.

mod exports;
mod waits;
