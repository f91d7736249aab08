//! The steps by which the executor prunes one level.
//!
//! The server's generator of steps is static, and only `make_partition_pruneinfo` calls it. So that is shown a query of its own, in
//! which the level has one partition. The steps depend on the level's key and its quals, and not on its partitions.

use core::ptr::{self, null_mut};

use pg::node::{self, List};
use pg::sys::{self, RelOptInfo};

/// The steps for when the executor starts, and those for each scan. Either list may be `NIL`.
///
/// # Safety
///
/// `level` is a [`super::tree::Level`]'s that has partitions, and `quals` are expressions on the table that the query names.
pub unsafe fn run_time_steps(level: &RelOptInfo, quals: *mut sys::List) -> [*mut sys::List; 2] {
    const TABLE: sys::Index = 1;
    const PARTITION: sys::Index = 2;
    // SAFETY: These are all the fields that the function reads. Its result points to none of the structs on our stack.
    unsafe {
        if quals.is_null() || !sys::enable_partition_pruning {
            return [null_mut(); 2];
        }
        let mut partition = RelOptInfo {
            reloptkind: sys::RELOPT_OTHER_MEMBER_REL,
            relid: PARTITION,
            ..node::blank()
        };
        let mut partitions = [&raw mut partition];
        let mut table = RelOptInfo {
            relid: TABLE,
            nparts: 1,
            part_rels: partitions.as_mut_ptr(),
            live_parts: sys::bms_make_singleton(0),
            part_scheme: level.part_scheme,
            boundinfo: level.boundinfo,
            partition_qual: level.partition_qual,
            partexprs: level.partexprs,
            ..node::blank()
        };
        let mut entry = node::blank::<sys::RangeTblEntry>();
        let mut parentage =
            sys::AppendRelInfo { parent_relid: TABLE, child_relid: PARTITION, ..node::blank() };
        let mut relations = [null_mut(), &raw mut table, partitions[0]];
        let mut entries = [null_mut(), null_mut(), &raw mut entry];
        let mut parentages = [null_mut(), null_mut(), &raw mut parentage];
        let mut global = node::blank::<sys::PlannerGlobal>();
        let mut root = sys::PlannerInfo {
            glob: &mut global,
            simple_rel_array_size: relations.len() as i32,
            simple_rel_array: relations.as_mut_ptr(),
            simple_rte_array: entries.as_mut_ptr(),
            append_rel_array: parentages.as_mut_ptr(),
            ..node::blank()
        };
        let mut path = sys::Path { parent: partitions[0], ..node::blank() };
        let paths = node::list_of([ptr::from_mut(&mut path)]);
        let all = sys::amapi_shim_make_pruneinfo(&mut root, relations[1], paths, quals);
        let Some(all) = all.as_ref() else { return [null_mut(); 2] };
        let levels = List::from_raw(List::from_raw(all.prune_infos).nth(0));
        let steps = &*levels.nth::<sys::PartitionedRelPruneInfo>(0);
        [steps.initial_pruning_steps, steps.exec_pruning_steps]
    }
}
