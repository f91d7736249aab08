//! The nodes of a plan.

use core::marker::PhantomData;

use pg::node::{List, tag};
use pg::sys;

/// A node of a plan.
///
/// # Invariants
///
/// It belongs to the plan of the query `'q`, which nobody changes.
#[derive(Clone, Copy)]
pub struct Plan<'q>(pub(super) *mut sys::Plan, PhantomData<&'q ()>);

impl<'q> Plan<'q> {
    /// # Safety
    ///
    /// It is a node of the plan of the query `'q`.
    pub unsafe fn from_raw(plan: *mut sys::Plan) -> Self {
        debug_assert!(!plan.is_null());
        Self(plan, PhantomData)
    }

    pub(super) fn get(self) -> &'q sys::Plan {
        // SAFETY: Nobody changes the plan during `'q`.
        unsafe { &*self.0 }
    }

    /// The same plan, if it is one of the scans that can share.
    #[inline]
    pub fn as_scan(self) -> Option<ScanPlan<'q>> {
        let kind = match self.get().type_ {
            sys::T_IndexScan => ScanKind::Index,
            sys::T_IndexOnlyScan => ScanKind::IndexOnly,
            sys::T_BitmapHeapScan => ScanKind::Bitmap,
            sys::T_SeqScan => ScanKind::Sequential,
            _ => return None,
        };
        Some(ScanPlan { plan: self, kind })
    }
}

/// How a scan reads its table.
#[derive(Clone, Copy, PartialEq)]
pub enum ScanKind {
    /// `IndexScan`.
    Index,
    /// `IndexOnlyScan`.
    IndexOnly,
    /// `BitmapHeapScan`.
    Bitmap,
    /// `SeqScan`.
    Sequential,
}

/// The plan of a scan of one table.
///
/// # Invariants
///
/// `kind` says which struct `plan` is.
#[derive(Clone, Copy)]
pub struct ScanPlan<'q> {
    pub(super) plan: Plan<'q>,
    pub(super) kind: ScanKind,
}

/// What both kinds of index scan have.
pub(super) struct IndexPlan<'q> {
    pub index: sys::Oid,
    pub keys: List<'q>,
    pub order_by: List<'q>,
    pub direction: sys::ScanDirection,
}

impl<'q> ScanPlan<'q> {
    /// The same as any plan.
    pub fn plan(self) -> Plan<'q> {
        self.plan
    }

    /// How it reads its table.
    pub fn kind(self) -> ScanKind {
        self.kind
    }

    /// What it returns.
    pub fn target_list(self) -> List<'q> {
        // SAFETY: The list is part of the plan.
        unsafe { List::from_raw(self.plan.get().targetlist) }
    }

    /// Its filter.
    pub fn qual(self) -> List<'q> {
        // SAFETY: The list is part of the plan.
        unsafe { List::from_raw(self.plan.get().qual) }
    }

    /// The index's conditions, in the form that is checked again on rows from a lossy index.
    #[inline]
    pub fn recheck(self) -> List<'q> {
        let plan = self.plan.0;
        // SAFETY: `kind` says which struct the plan is, and each list is part of it.
        unsafe {
            List::from_raw(match self.kind {
                ScanKind::Index => (*plan.cast::<sys::IndexScan>()).indexqualorig,
                ScanKind::IndexOnly => (*plan.cast::<sys::IndexOnlyScan>()).recheckqual,
                ScanKind::Bitmap => (*plan.cast::<sys::BitmapHeapScan>()).bitmapqualorig,
                ScanKind::Sequential => core::ptr::null_mut(),
            })
        }
    }

    /// Its table's index in the range table.
    pub(super) fn rt_index(self) -> sys::Index {
        // SAFETY: Every kind begins with a `Scan`.
        unsafe { (*self.plan.0.cast::<sys::Scan>()).scanrelid }
    }

    #[inline]
    pub(super) fn index(self) -> Option<IndexPlan<'q>> {
        macro_rules! read {
            ($struct:ident) => {{
                let plan = &*self.plan.0.cast::<sys::$struct>();
                Some(IndexPlan {
                    index: plan.indexid,
                    keys: List::from_raw(plan.indexqual),
                    order_by: List::from_raw(plan.indexorderby),
                    direction: plan.indexorderdir,
                })
            }};
        }
        // SAFETY: `kind` says which struct the plan is, and each list is part of it.
        unsafe {
            match self.kind {
                ScanKind::Index => read!(IndexScan),
                ScanKind::IndexOnly => read!(IndexOnlyScan),
                ScanKind::Bitmap | ScanKind::Sequential => None,
            }
        }
    }

    /// The types of the columns that an index-only scan reads. Other kinds have none.
    #[inline]
    pub(super) fn index_types(self) -> impl Iterator<Item = sys::Oid> + use<'q> {
        // SAFETY: `kind` says which struct the plan is, and that list is a target list.
        unsafe {
            let columns = match self.kind {
                ScanKind::IndexOnly => (*self.plan.0.cast::<sys::IndexOnlyScan>()).indextlist,
                _ => core::ptr::null_mut(),
            };
            let columns = List::from_raw(columns).items::<sys::TargetEntry>();
            columns.map(|column| sys::exprType((*column).expr.cast()))
        }
    }

    /// Whether its target list has nothing but the table's own columns.
    pub(super) fn returns_plain_columns(self) -> bool {
        // SAFETY: A target list is of `TargetEntry`s, and the cast follows the tag.
        self.target_list().items::<sys::TargetEntry>().all(|target| unsafe {
            tag((*target).expr) == sys::T_Var && (*(*target).expr.cast::<sys::Var>()).varattno > 0
        })
    }
}
