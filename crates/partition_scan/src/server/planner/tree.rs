//! Prunes and locks the partitions that the server has not yet come to, as it would.

use core::ops::Range;
use core::ptr::{self, null_mut};

use pg::bitmapset::Bitmapset;
use pg::memory::{Context, Growing, array};
use pg::node::{self, List};
use pg::partition::{PartitionedTable, Partitions};
use pg::relation;
use pg::sys::{self, LOCKMODE, Oid, PlannerInfo, RelOptInfo};

use super::locks::Locker;
use crate::reason::Reason;
use crate::server::cache::{Cache, Leaf, Leaves};
use crate::server::columns::ColumnMap;
use crate::streams::{Child, PackedChild};

/// A partitioned table that pruning has left.
#[derive(Clone, Copy)]
pub struct Level<'p> {
    pub oid: Oid,
    /// Has what pruning needs, in terms of the table that the query names.
    pub rel: &'p RelOptInfo,
    /// Its partitions, and what each is.
    pub oids: &'p [Oid],
    pub children: &'p [PackedChild],
}

pub struct Tree<'p> {
    /// The first is the table that the query names.
    pub levels: &'p [Level<'p>],
    pub leaves: &'p Leaves<'p>,
    /// The partitions that we have locked and the server has not, in order.
    pub locked: &'p [Oid],
    /// The same with any indexes.
    pub all_locked: &'p [Oid],
    pub lock_mode: LOCKMODE,
    /// Whether every index is locked.
    pub has_index_locks: bool,
}

struct Builder<'p> {
    context: Context<'p>,
    directory: sys::PartitionDirectory,
    top: *mut RelOptInfo,
    table: sys::Relation,
    levels: Growing<'p, Level<'p>>,
    /// The first is the stand-in, which the server has locked.
    leaves: Growing<'p, Oid>,
    /// Where the run of those begins that has not been given to the locker yet.
    run: usize,
    locked: Growing<'p, Oid>,
    locker: Locker<'p>,
}

impl<'p> Tree<'p> {
    /// # Safety
    ///
    /// The planner is expanding `top`, which is the open `table`, and has come to its first leaf. `context` is the planner's and the
    /// current one.
    pub unsafe fn new(
        root: *mut PlannerInfo,
        top: *mut RelOptInfo,
        table: sys::Relation,
        cache: &'p Cache<'p>,
        context: Context<'p>,
    ) -> Self {
        // SAFETY: The planner has pruned `top`, and has made its directory for it.
        unsafe {
            let count = sys::bms_num_members((*top).live_parts) as usize;
            let lock_mode = (**(*root).simple_rte_array.add((*top).relid as usize)).rellockmode;
            let mut builder = Builder {
                context,
                directory: (*(*root).glob).partition_directory,
                top,
                table,
                levels: Growing::new(context, 1),
                leaves: Growing::new(context, count),
                run: 0,
                locked: Growing::new(context, count),
                locker: Locker::new(table, lock_mode, cache, context),
            };
            builder.add_level((*table).rd_id, top);
            builder.lock_run(builder.run == 0);
            Self {
                levels: builder.levels.into_slice(),
                leaves: cache.leaves(&builder.leaves, table),
                locked: builder.locked.into_slice(),
                lock_mode,
                has_index_locks: builder.locker.has_indexes,
                all_locked: builder.locker.taken.into_slice(),
            }
        }
    }

    /// How many partitions are pruned, of which a partitioned one counts as one.
    pub fn num_pruned(&self) -> usize {
        self.levels.iter().map(|it| it.oids.len()).sum::<usize>()
            - self.leaves.len()
            - (self.levels.len() - 1)
    }

    /// Whether the node can read each leaf.
    pub fn check_storage(&self) -> Result<(), Reason> {
        // SAFETY: It has no preconditions.
        let is_standby = || unsafe { sys::RecoveryInProgress() };
        let can_read = self.leaves.are_heaps && (self.leaves.are_logged || !is_standby());
        if can_read { Ok(()) } else { Err(Reason::Storage) }
    }

    /// Call this before the server goes through the same partitions. It locks each one's indexes before the next partition, so it
    /// must not wait for an index while we hold a later partition.
    pub fn prepare_for_stock(&self) {
        if self.has_index_locks {
            return;
        }
        let is_busy = |leaf: &&&Leaf| {
            !leaf.indexes.iter().all(|it| relation::try_lock(it.oid, self.lock_mode))
        };
        let Some(busy) = self.leaves.iter().find(is_busy) else { return };
        for &later in self.locked.iter().skip_while(|&&oid| oid != busy.oid).skip(1) {
            // SAFETY: The current resource owner has taken that lock for this tree.
            unsafe { sys::UnlockRelationOid(later, self.lock_mode) }
        }
    }

    /// A range table entry for each partition that we have locked. With those, the plan cache locks them before each run, in the
    /// range table's order, and drops the plan when one of them changes.
    fn entries<'m>(
        &self,
        context: Context<'m>,
    ) -> impl ExactSizeIterator<Item = *mut sys::RangeTblEntry> + use<'m> {
        let template = sys::RangeTblEntry {
            rtekind: sys::RTE_RELATION,
            relkind: sys::RELKIND_RELATION as _,
            rellockmode: self.lock_mode,
            // SAFETY: The server copies the name.
            eref: context
                .make_current(|| unsafe { sys::makeAlias(c"partition".as_ptr(), null_mut()) }),
            ..node::blank()
        };
        let entries = context
            .collect(self.locked.iter().map(|&relid| sys::RangeTblEntry { relid, ..template }));
        for level in &self.levels[1..] {
            if let Some(entry) = entries.iter_mut().find(|it| it.relid == level.oid) {
                entry.relkind = sys::RELKIND_PARTITIONED_TABLE as _;
            }
        }
        entries.iter_mut().map(ptr::from_mut)
    }

    /// Puts the entries where the server would have put the partitions' own.
    ///
    /// # Safety
    ///
    /// The planner is at work on `root`, and `context` is its own and the current one.
    pub unsafe fn add_to_query(&self, root: *mut PlannerInfo, context: Context) {
        // SAFETY: The planner's arrays have an element for each entry, once they have been expanded. It frees no entry.
        unsafe {
            let query = (*root).parse;
            let first = List::from_raw((*query).rtable).len() + 1;
            let lacking = (first + self.locked.len()) as i32 - (*root).simple_rel_array_size;
            if lacking > 0 {
                sys::expand_planner_arrays(root, lacking);
            }
            for (index, entry) in (first..).zip(self.entries(context)) {
                (*query).rtable = sys::lappend((*query).rtable, entry.cast());
                *(*root).simple_rte_array.add(index) = entry;
            }
        }
    }

    /// The same for less, if no other table's partitions would come after them.
    ///
    /// # Safety
    ///
    /// `statement` is a new plan in `context`, which is the current one.
    pub unsafe fn add_to_plan(&self, statement: &mut sys::PlannedStmt, context: Context) {
        let entries = self.entries(context).map(|it| sys::ListCell { ptr_value: it.cast() });
        let oids = self.locked.iter().map(|&oid_value| sys::ListCell { oid_value });
        // SAFETY: One list has entries, and the other OIDs.
        unsafe {
            statement.rtable =
                node::append_cells(statement.rtable, sys::T_List, context.collect(entries));
            statement.relationOids =
                node::append_cells(statement.relationOids, sys::T_OidList, context.collect(oids));
        }
    }
}

impl<'p> Builder<'p> {
    /// # Safety
    ///
    /// `oid` is a partitioned table's that is locked, or nothing's. `expanded` is the server's relation for it, which that has
    /// pruned, or null.
    unsafe fn add_level(&mut self, oid: Oid, expanded: *mut RelOptInfo) -> Child {
        // SAFETY: The planner's directory keeps the table open, and so its key and its partitions, until planning ends.
        unsafe {
            sys::check_stack_depth();
            let which = Partitions::Pinned(self.directory);
            let add = |table: PartitionedTable| {
                let rel = if expanded == self.top { *expanded } else { self.describe(table) };
                let rel = self.context.alloc(rel);
                let live = match expanded.as_ref() {
                    Some(expanded) => expanded.live_parts,
                    None => sys::prune_append_rel_partitions(rel),
                };
                let oids = array(table.oids().as_ptr(), rel.nparts);
                let children = self.context.collect(oids.iter().map(|_| Child::Pruned.pack()));
                let number = self.levels.len();
                self.levels.push(Level { oid, rel, oids, children: &[] });
                for Range { mut start, end } in Bitmapset::copy_of(self.context, live).runs() {
                    while start < end {
                        let count = table.num_leading_leaves(start..end);
                        if count > 0 {
                            self.add_leaves(&oids[start..][..count], &mut children[start..]);
                        } else {
                            let child =
                                expanded.as_ref().map_or(null_mut(), |it| *it.part_rels.add(start));
                            children[start] = self.add_partitioned(oids[start], child).pack();
                        }
                        start += count.max(1);
                    }
                }
                self.levels[number].children = children;
                Child::Level(number)
            };
            PartitionedTable::with(oid, which, add).unwrap_or(Child::Pruned)
        }
    }

    /// Adds leaves, and sets as many of `children`.
    fn add_leaves(&mut self, oids: &[Oid], children: &mut [PackedChild]) {
        let first = self.leaves.len();
        for (leaf, child) in (first..).zip(&mut children[..oids.len()]) {
            *child = Child::Leaf(leaf).pack();
        }
        self.leaves.extend(oids.iter().copied());
        self.locked.extend(oids[usize::from(first == 0)..].iter().copied());
    }

    /// # Safety
    ///
    /// `oid` was a partitioned partition's. `expanded` is the server's relation for it, or null if the server has not come to it.
    unsafe fn add_partitioned(&mut self, oid: Oid, expanded: *mut RelOptInfo) -> Child {
        if expanded.is_null() {
            self.lock_run(false);
            self.locker.lock_level(oid);
            self.locked.push(oid);
        }
        // SAFETY: The server has locked it, or we just have.
        unsafe { self.add_level(oid, expanded) }
    }

    fn lock_run(&mut self, is_all: bool) {
        let run = &self.leaves[self.run..];
        if !run.is_empty() {
            // SAFETY: They are leaves from the descriptors of the table and its partitions.
            unsafe { self.locker.lock_leaves(run, usize::from(self.run == 0), is_all) };
        }
        self.run = self.leaves.len();
    }

    /// What `get_relation_info` would say of a partitioned partition, if it had the columns and the quals of the top table.
    ///
    /// # Safety
    ///
    /// `level` is below the top table, and its key stays in place until planning ends.
    unsafe fn describe(&self, level: PartitionedTable) -> RelOptInfo {
        let key = level.key();
        let scheme = self.context.alloc(sys::PartitionSchemeData {
            strategy: key.strategy as _,
            partnatts: key.partnatts,
            partopfamily: key.partopfamily,
            partopcintype: key.partopcintype,
            partcollation: key.partcollation,
            parttyplen: key.parttyplen,
            parttypbyval: key.parttypbyval,
            partsupfunc: key.partsupfunc,
        });
        // SAFETY: Each of the key's arrays has an element for each of its columns, and it has an expression for each column that is 0.
        unsafe {
            let (map, top) = (ColumnMap::new(level.as_ptr(), self.table, self.context), &*self.top);
            let mut expressions = List::from_raw(key.partexprs).items::<sys::Node>();
            let columns = self.context.collect((0..key.partnatts as usize).map(|n| {
                let column = match *key.partattrs.add(n) {
                    0 => expressions.next().expect("the key has an expression"),
                    number => sys::makeVar(
                        1,
                        number,
                        *key.parttypid.add(n),
                        *key.parttypmod.add(n),
                        *key.parttypcoll.add(n),
                        0,
                    )
                    .cast(),
                };
                node::list_of([map.translate(column, 1, top.relid)])
            }));
            // Pruning looks at the level's own bounds only to rule out a default partition.
            let constraint = match level.default_partition() {
                Some(_) => {
                    sys::expression_planner(sys::RelationGetPartitionQual(level.as_ptr()).cast())
                }
                None => null_mut(),
            };
            RelOptInfo {
                baserestrictinfo: top.baserestrictinfo,
                part_scheme: scheme,
                nparts: level.oids().len() as i32,
                boundinfo: level.bounds(),
                partition_qual: map.translate(constraint, 1, top.relid).cast(),
                partexprs: columns.as_mut_ptr(),
                ..node::blank()
            }
        }
    }
}
