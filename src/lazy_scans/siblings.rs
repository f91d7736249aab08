//! Starts the children of one Append, as borrowers where that is safe. In doubt, a child is stock's.

use core::cell::Cell;
use core::iter::successors;

use super::server::{Node, Plan, Query, ScanPlan, Spare};

use super::model::Model;
use super::node::Lazy;
use super::reason::Reason;
use super::tally::Tally;

/// A child is compared with so many of the latest models.
const MODELS: usize = 4;
/// Where children cannot borrow, so many are left to stock unseen between two that are compared.
const LONGEST_PAUSE: u8 = 15;

/// What the children of an Append share with those of any Append directly under it.
struct Family<'q> {
    last_model: Cell<Option<&'q Model<'q>>>,
    spare: Spare<'q>,
    /// How many children in a row were unlike every model.
    different: Cell<u8>,
    /// How many more children are left to stock unseen, and why.
    pause: Cell<(u8, Reason)>,
}

/// The children of one Append.
pub struct Siblings<'q> {
    family: &'q Family<'q>,
    pub tally: Tally,
}

impl<'q> Siblings<'q> {
    /// `outer` is the siblings of their Append, if that is itself the child of one.
    pub fn new(query: &Query<'q>, outer: Option<&Self>) -> Self {
        let new_family = || {
            query.keep(Family {
                last_model: Cell::new(None),
                spare: Spare::default(),
                different: Cell::new(0),
                pause: Cell::new((0, Reason::First)),
            })
        };
        let family = outer.map_or_else(new_family, |outer| outer.family);
        Self { family, tally: Tally::default() }
    }

    #[inline]
    pub fn start(&'q self, query: &Query<'q>, plan: Plan<'q>) -> Node<'q> {
        let reason = match plan.as_scan() {
            // EXPLAIN locks no index, and EvalPlanQual's scans return the row that they are given.
            _ if query.is_only_explained() => Reason::NotRun,
            _ if query.is_recheck() => Reason::Recheck,
            None => Reason::OtherNode,
            Some(scan) => match self.family.paused() {
                Some(reason) => reason,
                None => return self.start_scan(query, scan),
            },
        };
        self.tally.left_to_stock(reason);
        query.start(plan)
    }

    #[inline]
    fn start_scan(&'q self, query: &Query<'q>, scan: ScanPlan<'q>) -> Node<'q> {
        let family = self.family;
        let mut reason = Reason::First;
        for model in successors(family.last_model.get(), |model| model.previous).take(MODELS) {
            let state = Lazy::new(query, scan.kind(), &family.spare, &self.tally);
            match model.lend(query, scan, state) {
                Ok(node) => {
                    family.different.set(0);
                    self.tally.borrowed();
                    return node;
                }
                Err(refusal) => reason = refusal,
            }
            if reason != Reason::Different {
                break;
            }
        }
        self.tally.left_to_stock(reason);
        family.pause_after(reason);
        if !matches!(reason, Reason::First | Reason::Different) {
            return query.start(scan.plan());
        }
        let model = Model::start(query, scan, family.last_model.get());
        family.last_model.set(Some(model));
        model.node()
    }
}

impl Family<'_> {
    #[inline]
    fn paused(&self) -> Option<Reason> {
        let (children, reason) = self.pause.get();
        self.pause.set((children.checked_sub(1)?, reason));
        Some(reason)
    }

    /// Comparing in vain must cost next to nothing. But a UNION ALL may have a partitioned table
    /// after any other branch, so the pause is never for good.
    fn pause_after(&self, reason: Reason) {
        let children = match reason {
            Reason::First | Reason::TableAm => 0,
            Reason::Different => {
                let earlier = self.different.replace(self.different.get().saturating_add(1));
                earlier.saturating_sub(1).saturating_mul(4).min(LONGEST_PAUSE)
            }
            _ => LONGEST_PAUSE,
        };
        self.pause.set((children, reason));
    }
}
