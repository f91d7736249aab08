//! Stands in for `heap.rs` without glibc, where the setting does nothing.

pub fn is_tunable() -> bool {
    false
}

pub fn keep_up_to(_limit: usize) {}

pub fn set_pad(_pad: usize) {}

pub fn trim(_pad: usize) {}

pub fn used_and_free() -> (usize, usize) {
    (0, 0)
}

pub fn resident() -> Option<usize> {
    None
}
