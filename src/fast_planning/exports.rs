//! The C ABI. cbindgen copies these comments into the header.

use core::ffi::c_int;
use core::ptr::null_mut;

use pg::memory::Context;
use pg::sys::{
    self, AppendRelInfo, ArrayType, AttStatsSlot, Datum, HeapTuple, PlannerInfo, RelOptInfo, Var,
};

use super::server::{self, ChildRel, Statistics};
use registry::settings::FAST_PLANNING;

/// For the patches: does the work of apply_child_basequals and returns true, or does nothing.
///
/// # Safety
///
/// As for that function.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_fast_planning_quals(
    root: *mut PlannerInfo,
    rel: *mut RelOptInfo,
) -> bool {
    if !FAST_PLANNING.is_on() {
        return false;
    }
    // SAFETY: The planner is at work on `root`, and has just built `rel`.
    unsafe { ChildRel::new(root, rel) }.is_some_and(super::copy_quals)
}

/// For the patches: whether relation_excluded_by_constraints is known to return false.
///
/// # Safety
///
/// As for that function.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_fast_planning_kept(
    root: *mut PlannerInfo,
    rel: *mut RelOptInfo,
) -> bool {
    // SAFETY: The planner is at work on `root`, of which `rel` is a relation.
    FAST_PLANNING.is_on()
        && unsafe { ChildRel::new(root, rel) }.is_some_and(super::is_like_one_that_was_kept)
}

/// For the patches: what adjust_appendrel_attrs makes of a column, or NULL if that is not plain to see.
///
/// # Safety
///
/// The pointers are valid, and `link` is the first of those that the function was given.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_fast_planning_column(
    column: *const Var,
    link: *const AppendRelInfo,
) -> *mut Var {
    if !FAST_PLANNING.is_on() {
        return null_mut();
    }
    // SAFETY: The planner passes a `Var` and an `AppendRelInfo` of its own.
    unsafe { server::translate_column(column, link) }
}

/// For the patches: SysCacheGetAttrNotNull for one of pg_statistic's arrays.
///
/// # Safety
///
/// `row` is a row of pg_statistic.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_fast_planning_array(row: HeapTuple, number: c_int) -> Datum {
    // SAFETY: The caller has pinned the row, which is one of pg_statistic.
    unsafe {
        let stock = || sys::SysCacheGetAttrNotNull(sys::STATRELATTINH as c_int, row, number as i16);
        let found = FAST_PLANNING.is_on().then(|| Statistics::from_raw(row).array(number as u32));
        debug_assert!(found.flatten().is_none_or(|array| array == stock()));
        found.flatten().unwrap_or_else(stock)
    }
}

/// For the patches: sets the slot's values as deconstruct_array would and returns true, or does
/// nothing.
///
/// # Safety
///
/// `array` is not toasted, and its elements' type has this length and way of passing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pg_amapi_fast_planning_values(
    slot: *mut AttStatsSlot,
    array: *const ArrayType,
    length: i16,
    by_value: bool,
) -> bool {
    // SAFETY: The array is not toasted, and a type that is passed by value is aligned as its length says. The caller
    // frees the values, which are in its current context.
    unsafe {
        let values = (FAST_PLANNING.is_on() && by_value)
            .then(|| server::widen(array, length, Context::current()));
        let Some(values) = values.flatten() else { return false };
        ((*slot).nvalues, (*slot).values) = (values.len() as c_int, values.as_mut_ptr());
        true
    }
}
