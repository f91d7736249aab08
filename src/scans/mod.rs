//! Index scans under an Append or MergeAppend that do little until they find a row.
//!
//! A lazy scan is a real scan node whose slots, projection and filters are missing. It opens and
//! locks its relations and builds its keys as stock does, asks the index for a first entry, and only
//! then builds the rest and hands over to the server's own code. `siblings.rs` decides which scans
//! are lazy, and `node.rs` runs one.

mod exports;
mod expressions;
mod feature;
mod kind;
mod node;
mod siblings;

pub use feature::FEATURE;

pub fn start() {
    if cfg!(hook = "pg_amapi_scans_init") {
        FEATURE.connect();
    }
}
