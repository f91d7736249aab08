//! The scripts and commands.

mod bench;
mod docs;
mod faults;
mod object;
mod options;
mod prune;
mod series;
