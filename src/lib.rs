//! A replacement for PostgreSQL 18's `amapi.c` that shares one immutable `IndexAmRoutine` among
//! all who ask for it.
//!
//! Start at `exports.rs`, which is the C ABI, and `lookup.rs`, which answers it. `pg.rs` has the
//! rules for calling the server.

// The `server` profile aborts on panic. Other profiles unwind, which needs std.
#![cfg_attr(panic = "abort", no_std)]

mod built_in;
mod callbacks;
mod catalog;
mod exports;
mod handler;
mod lookup;
mod pg;
mod routine;
#[cfg(panic = "abort")]
mod runtime;
mod settings;
mod shared;
mod status;
mod sys;
