//! When to give memory back. This is arithmetic only; the caller measures and acts.

/// Less than this is not worth a busy backend's page faults.
const SLACK: usize = 512 * 1024;

/// What a review decides.
#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Keep,
    /// The memory is in use, but there is more of it than the limit.
    TrimToLimit,
    /// No query was seen to need the memory, but a query's size misses what it frees on the way.
    /// Give back a sliver from the top of the heap, and see whether the heap grows again.
    Probe,
    Release,
    /// Release, and do not review again until there is work.
    ReleaseAndSleep,
}

/// What happened since the last review.
#[derive(Clone, Copy)]
pub struct Period {
    /// Whether the backend did any work.
    pub busy: bool,
    /// The memory of its largest query.
    pub largest_query: usize,
    /// The heap's size after the probe, if the period began with one.
    pub probed_at: Option<usize>,
}

impl Period {
    pub const NEW: Self = Self { busy: false, largest_query: 0, probed_at: None };

    /// Decides about `kept` bytes of freed memory in a heap of `heap_size`.
    pub fn verdict(self, kept: usize, heap_size: usize, limit: usize) -> Verdict {
        let regrown = self.probed_at.is_some_and(|size| heap_size > size);
        let wanted = kept < SLACK || self.largest_query >= kept / 2 || regrown;
        if !self.busy {
            Verdict::ReleaseAndSleep
        } else if !wanted && self.probed_at.is_none() {
            Verdict::Probe
        } else if !wanted {
            Verdict::Release
        } else if kept > limit + limit / 8 + SLACK {
            Verdict::TrimToLimit
        } else {
            Verdict::Keep
        }
    }
}

#[test]
fn memory_is_kept_only_while_it_is_reused() {
    const MB: usize = 1 << 20;
    for (busy, largest_query, probed_at, kept, verdict) in [
        (false, 0, None, 0, Verdict::ReleaseAndSleep),
        (true, 0, None, 100_000, Verdict::Keep),
        (true, 30 * MB, None, 40 * MB, Verdict::Keep),
        (true, 200 * MB, None, 200 * MB, Verdict::TrimToLimit),
        (true, MB, None, 40 * MB, Verdict::Probe),
        (true, MB, Some(299 * MB), 40 * MB, Verdict::Keep),
        (true, MB, Some(300 * MB), 40 * MB, Verdict::Release),
        (true, 30 * MB, Some(300 * MB), 40 * MB, Verdict::Keep),
    ] {
        assert_eq!(
            Period { busy, largest_query, probed_at }.verdict(kept, 300 * MB, 128 * MB),
            verdict
        );
    }
}
