//! A partition, or another child of a table, as the planner sees it.

use core::ptr::null_mut;

use super::expression;
use pg::memory::{Context, array};
use pg::node::List;
use pg::sys::{self, RelOptInfo, RestrictInfo};

/// A table that is planned as the child of another.
///
/// # Invariants
///
/// `rel` is one of the relations of `root`, and `link` ties it to its parent. Both tables are locked,
/// and `context` is both the planner's memory context and the current one.
#[derive(Clone, Copy)]
pub struct ChildRel<'p> {
    root: *mut sys::PlannerInfo,
    rel: *mut RelOptInfo,
    link: *mut sys::AppendRelInfo,
    context: Context<'p>,
}

impl<'p> ChildRel<'p> {
    /// # Safety
    ///
    /// `rel` is null or a relation of `root`, which is being planned for `'p`.
    #[inline]
    pub unsafe fn new(root: *mut sys::PlannerInfo, rel: *mut RelOptInfo) -> Option<Self> {
        // SAFETY: Every such member has an `AppendRelInfo`, and the planner's context lasts while it plans.
        unsafe {
            if rel.is_null() || (*rel).reloptkind != sys::RELOPT_OTHER_MEMBER_REL {
                return None;
            }
            let link = *(*root).append_rel_array.add((*rel).relid as usize);
            // A branch of a UNION ALL has no parent table.
            ((*link).parent_reloid != 0).then_some(Self {
                root,
                rel,
                link,
                context: Context::current(),
            })
        }
    }

    /// The child of the same parent that comes just before it.
    pub fn previous(self) -> Option<Self> {
        // SAFETY: The parent comes before its children in the range table, so there is an earlier entry.
        unsafe {
            let rel = *(*self.root).simple_rel_array.add((*self.rel).relid as usize - 1);
            Self::new(self.root, rel).filter(|_| (*rel).parent == (*self.rel).parent)
        }
    }

    /// Whether both have each of the parent's columns at the same position, and the same are `NOT NULL`.
    pub fn has_columns_of(self, other: Self) -> bool {
        // SAFETY: A link has one number for each of its child's columns.
        unsafe {
            let [ours, theirs] =
                [self.link, other.link].map(|it| array((*it).parent_colnos, (*it).num_child_cols));
            ours == theirs
                && sys::bms_equal((*self.rel).notnullattnums, (*other.rel).notnullattnums)
        }
    }

    /// Whether the planner has estimated its rows, which it does not for one that it has excluded.
    pub fn is_sized(self) -> bool {
        // SAFETY: The planner keeps its relations until it ends.
        unsafe { (*self.rel).rows > 0.0 }
    }

    /// Whether it has a `CHECK` constraint, or a virtual column, whose `NOT NULL` amounts to one.
    #[inline]
    pub fn has_own_constraints(self) -> bool {
        // SAFETY: The planner has locked the table, and has a range table entry for each of its relations.
        unsafe {
            let entry = *(*self.root).simple_rte_array.add((*self.rel).relid as usize);
            let table = sys::RelationIdGetRelation((*entry).relid);
            let constraints = (*(*table).rd_att).constr.as_ref();
            let has = constraints.is_some_and(|it| it.num_check > 0 || it.has_generated_virtual);
            sys::RelationClose(table);
            has
        }
    }

    fn quals(self) -> impl ExactSizeIterator<Item = *mut RestrictInfo> + use<'p> {
        // SAFETY: The planner does not change the list while it waits for us.
        unsafe { List::<'p>::from_raw((*self.rel).baserestrictinfo) }.items()
    }

    /// Gives it the quals of the previous child if it [has its columns](Self::has_columns_of), and says
    /// whether it did. It does only if they are of plain kinds, and nothing has been estimated for them yet.
    #[inline]
    pub fn copy_previous_quals(self) -> bool {
        // One without quals may have been found empty by them.
        let Some(sibling) = self.previous().filter(|it| it.quals().len() > 0) else { return false };
        // SAFETY: Both are relations of `root`, with lists of `RestrictInfo`s. Nothing writes to a set of relations
        // that a qual has, so those can be shared.
        unsafe {
            let (from, to) = ((*sibling.rel).relid as i32, (*self.rel).relid as i32);
            let is_plain = |qual: *mut RestrictInfo| {
                (*qual).norm_selec < 0.0 && expression::is_plain((*qual).clause.cast(), from)
            };
            if !self.has_columns_of(sibling) || !sibling.quals().all(is_plain) {
                return false;
            }
            let mut copies = null_mut();
            for qual in sibling.quals() {
                let copy = self.context.copy(&*qual);
                copy.clause = expression::copy_for(copy.clause.cast(), to, self.context).cast();
                let RestrictInfo {
                    clause_relids, required_relids, left_relids, right_relids, ..
                } = copy;
                for relids in [clause_relids, required_relids, left_relids, right_relids] {
                    debug_assert!(sys::bms_is_subset(*relids, (*sibling.rel).relids));
                    if !relids.is_null() {
                        *relids = (*self.rel).relids;
                    }
                }
                (*self.root).last_rinfo_serial += 1;
                copy.rinfo_serial = (*self.root).last_rinfo_serial;
                copies = sys::lappend(copies, core::ptr::from_mut(copy).cast());
            }
            (*self.rel).baserestrictinfo = copies;
            (*self.rel).baserestrict_min_security = (*sibling.rel).baserestrict_min_security;
            true
        }
    }
}
