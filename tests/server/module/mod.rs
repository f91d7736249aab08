//! `CREATE EXTENSION pg_amapi`, and what all features have in common.

mod exporter;
mod features;
pub mod monitor;
mod stored;
mod views;
