//! Memory orderings, under every interleaving. Needs `RUSTFLAGS="--cfg loom"`.
#![cfg(loom)]

mod ranges;
mod table;
