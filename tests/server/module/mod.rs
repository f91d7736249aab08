//! `CREATE EXTENSION pg_amapi`, and what all features have in common.

mod features;
mod released;
mod views;
