//! Stands in for `heap.rs` without glibc, where the setting does nothing.

use crate::keeper::Usage;

pub fn is_tunable() -> bool {
    false
}

pub fn tune(_limit: usize, _pad: usize) {}

pub fn trim(_pad: usize) {}

pub fn usage() -> Usage {
    Usage::default()
}

pub fn resident() -> Option<usize> {
    None
}
