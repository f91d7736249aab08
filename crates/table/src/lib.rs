//! The data structures behind pg_amapi. They know nothing of PostgreSQL.
//!
//! Outside `bulk`, no operation waits for another, and none fails: when memory is short or another writer is at
//! work, the value is just not remembered.

#![no_std]

extern crate alloc;

pub mod bulk;
mod interner;
mod latest;
pub mod ranges;
mod table;
mod word;

pub use interner::Interner;
pub use latest::Latest;
pub use table::{Epoch, Table};
pub use word::Word;

#[cfg(not(loom))]
use core::sync::atomic;
#[cfg(loom)]
use loom::sync::atomic;
