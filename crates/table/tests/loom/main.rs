//! Memory orderings, under every interleaving. Needs `RUSTFLAGS="--cfg loom"`.
#![cfg(loom)]

mod bulk;
mod ranges;
mod table;
