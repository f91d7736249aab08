//! The nodes of a plan.

use core::marker::PhantomData;

use pg::list::{List, tag};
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
    /// The invariant holds.
    #[inline]
    pub unsafe fn from_raw(plan: *mut sys::Plan) -> Self {
        debug_assert!(!plan.is_null());
        Self(plan, PhantomData)
    }

    #[inline]
    pub(super) fn get(self) -> &'q sys::Plan {
        // SAFETY: The invariant.
        unsafe { &*self.0 }
    }

    /// The same plan, if it is one of the scans that can borrow.
    #[inline]
    pub fn as_scan(self) -> Option<ScanPlan<'q>> {
        let kind = match self.get().type_ {
            sys::T_IndexScan => Kind::Index,
            sys::T_IndexOnlyScan => Kind::IndexOnly,
            sys::T_BitmapHeapScan => Kind::Bitmap,
            sys::T_SeqScan => Kind::Sequential,
            _ => return None,
        };
        Some(ScanPlan { plan: self, kind })
    }
}

/// How a scan reads its table.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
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
    pub(super) kind: Kind,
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
    #[inline]
    pub fn plan(self) -> Plan<'q> {
        self.plan
    }

    /// How it reads its table.
    #[inline]
    pub fn kind(self) -> Kind {
        self.kind
    }

    /// What it returns.
    #[inline]
    pub fn target_list(self) -> List<'q> {
        // SAFETY: The plan's invariant, as in all that follow.
        unsafe { List::from_raw(self.plan.get().targetlist) }
    }

    /// Its filter.
    #[inline]
    pub fn qual(self) -> List<'q> {
        // SAFETY: The invariant.
        unsafe { List::from_raw(self.plan.get().qual) }
    }

    /// The index's conditions, in the form that is checked again on rows from a lossy index.
    #[inline]
    pub fn recheck(self) -> List<'q> {
        let plan = self.plan.0;
        // SAFETY: The invariant.
        unsafe {
            List::from_raw(match self.kind {
                Kind::Index => (*plan.cast::<sys::IndexScan>()).indexqualorig,
                Kind::IndexOnly => (*plan.cast::<sys::IndexOnlyScan>()).recheckqual,
                Kind::Bitmap => (*plan.cast::<sys::BitmapHeapScan>()).bitmapqualorig,
                Kind::Sequential => core::ptr::null_mut(),
            })
        }
    }

    /// Its table's position in the range table, from 1.
    #[inline]
    pub(super) fn position(self) -> sys::Index {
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
        // SAFETY: The invariant.
        unsafe {
            match self.kind {
                Kind::Index => read!(IndexScan),
                Kind::IndexOnly => read!(IndexOnlyScan),
                Kind::Bitmap | Kind::Sequential => None,
            }
        }
    }

    /// The types of the columns that an index-only scan reads. Other kinds have none.
    #[inline]
    pub(super) fn index_types(self) -> impl Iterator<Item = sys::Oid> + use<'q> {
        // SAFETY: The invariant, and that list is a target list.
        unsafe {
            let columns = match self.kind {
                Kind::IndexOnly => (*self.plan.0.cast::<sys::IndexOnlyScan>()).indextlist,
                _ => core::ptr::null_mut(),
            };
            let columns = List::from_raw(columns).items::<sys::TargetEntry>();
            columns.map(|column| sys::exprType((*column).expr.cast()))
        }
    }

    /// Whether its target list has nothing but the table's own columns.
    pub(super) fn returns_plain_columns(self) -> bool {
        // SAFETY: The invariant, and the cast follows the tag.
        self.target_list().items::<sys::TargetEntry>().all(|target| unsafe {
            tag((*target).expr) == sys::T_Var && (*(*target).expr.cast::<sys::Var>()).varattno > 0
        })
    }
}
