//! `pg_amapi.keep_memory`.

pub use pg_amapi_keep::FEATURE;
