//! The replacement for `amapi.c`.

mod bounds;
mod catalog;
mod conformance;
mod extensions;
mod jit;
