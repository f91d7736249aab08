//! The scripts and commands.

mod bench;
mod object;
mod prune;
mod series;
