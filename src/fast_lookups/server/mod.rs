//! The server's relcache entries and lock tables.

pub mod lock_tables;
pub mod relations;
