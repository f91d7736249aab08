//! Starts the children of one Append, as shared scans where that is safe. In doubt, a child is stock's.

use core::cell::Cell;
use core::iter::successors;

use pg::executor::PlanState;

use super::server::{Plan, ScanPlan, SpareScan, StartingQuery};

use super::child_counts::ChildCounts;
use super::node::LazyScan;
use super::reason::StockReason;
use super::template::Template;

/// A child is compared with so many of the latest templates.
const TEMPLATES: usize = 4;
/// Where children cannot share, so many are left to stock unseen between two that are compared.
const LONGEST_PAUSE: u8 = 15;

/// What the children of an Append share with those of any Append directly under it.
struct AppendTree<'q> {
    last_template: Cell<Option<&'q Template<'q>>>,
    spare: SpareScan<'q>,
    /// How many children in a row were unlike every template.
    different: Cell<u8>,
    /// How many more children are left to stock unseen, and why.
    pause: Cell<(u8, StockReason)>,
}

/// The children of one Append.
pub struct Siblings<'q> {
    tree: &'q AppendTree<'q>,
    pub counts: ChildCounts,
}

impl<'q> Siblings<'q> {
    /// `outer` is the siblings of their Append, if that is itself the child of one.
    pub fn new(query: &StartingQuery<'q>, outer: Option<&Self>) -> Self {
        let new_tree = || {
            &*query.context().alloc(AppendTree {
                last_template: Cell::new(None),
                spare: SpareScan::default(),
                different: Cell::new(0),
                pause: Cell::new((0, StockReason::First)),
            })
        };
        let tree = outer.map_or_else(new_tree, |outer| outer.tree);
        Self { tree, counts: ChildCounts::default() }
    }

    #[inline]
    pub fn start(&'q self, query: &StartingQuery<'q>, plan: Plan<'q>) -> PlanState<'q> {
        let reason = match plan.as_scan() {
            // EXPLAIN locks no index, and EvalPlanQual's scans return the row that they are given.
            _ if query.is_only_explained() => StockReason::NotRun,
            _ if query.is_recheck() => StockReason::Recheck,
            None => StockReason::OtherNode,
            Some(scan) => match self.tree.pause.get() {
                (0, _) => return self.start_scan(query, scan),
                (children, reason) => {
                    self.tree.pause.set((children - 1, reason));
                    reason
                }
            },
        };
        self.counts.left_to_stock(reason);
        query.start(plan)
    }

    #[inline]
    fn start_scan(&'q self, query: &StartingQuery<'q>, scan: ScanPlan<'q>) -> PlanState<'q> {
        let tree = self.tree;
        let mut reason = StockReason::First;
        for template in
            successors(tree.last_template.get(), |template| template.previous).take(TEMPLATES)
        {
            let state = LazyScan::new(query, scan.kind(), &tree.spare, &self.counts);
            match template.share(query, scan, state) {
                Ok(node) => {
                    tree.different.set(0);
                    self.counts.borrowed();
                    return node;
                }
                Err(refusal) => reason = refusal,
            }
            if reason != StockReason::Different {
                break;
            }
        }
        self.counts.left_to_stock(reason);
        tree.pause_after(reason);
        if !matches!(reason, StockReason::First | StockReason::Different) {
            return query.start(scan.plan());
        }
        let template = Template::start(query, scan, tree.last_template.get());
        tree.last_template.set(Some(template));
        template.node()
    }
}

impl AppendTree<'_> {
    /// Comparing in vain must cost next to nothing. But a UNION ALL may have a partitioned table
    /// after any other branch, so the pause is never for good.
    fn pause_after(&self, reason: StockReason) {
        let children = match reason {
            StockReason::First | StockReason::TableAm => 0,
            StockReason::Different => {
                let earlier = self.different.replace(self.different.get().saturating_add(1));
                earlier.saturating_sub(1).saturating_mul(4).min(LONGEST_PAUSE)
            }
            _ => LONGEST_PAUSE,
        };
        self.pause.set((children, reason));
    }
}
