//! `pg_amapi.keep_memory`.

mod faults;
pub mod preload;
mod release;
