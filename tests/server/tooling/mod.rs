//! The scripts and commands.

mod bench;
mod object;
mod options;
mod prune;
mod series;
