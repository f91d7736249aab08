//! One process's kept memory: carries out the policy's verdicts on the heap.

use crate::heap;
use crate::policy::{Period, Verdict};

/// A query of this size may make glibc trim the heap.
const LARGE_QUERY: usize = 256 * 1024;
/// A query's size misses what it frees on the way, so this many small ones count as a large one.
const SMALL_QUERIES: u8 = 4;
/// What a probe gives back: more than the 128 kB by which glibc's heap overshoots its need.
const SLIVER: usize = 192 * 1024;

/// malloc's own counts, in bytes.
#[derive(Default)]
pub struct Usage {
    /// The heap.
    pub size: usize,
    /// What is allocated, in the heap or mapped by itself.
    pub used: usize,
    /// What is free in the heap.
    pub free: usize,
    /// The part of that at its top.
    pub top: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Tuning {
    /// malloc is as on stock until the first large query has run. That query fills the caches, and
    /// glibc's own rules keep their big blocks out of the heap, where they would pin its top.
    Untouched {
        small_queries: u8,
    },
    Keeping,
    /// Once past the limit, `free` gives back everything, and that is a cliff again. A pad makes
    /// it leave the limit's worth. That costs address space, so only queries near the limit get it.
    Padded,
}

pub struct Keeper {
    /// The limit in effect, in bytes.
    limit: usize,
    tuning: Tuning,
    /// Resident memory less allocated memory, right after the last release.
    baseline: Option<isize>,
    pub period: Period,
    pub released_bytes: u64,
    pub releases: u64,
}

impl Keeper {
    pub const NEW: Self = Self {
        limit: 0,
        tuning: Tuning::Untouched { small_queries: 0 },
        baseline: None,
        period: Period::NEW,
        released_bytes: 0,
        releases: 0,
    };

    pub fn is_active(&self) -> bool {
        self.limit > 0
    }

    pub fn set_limit(&mut self, limit: usize) {
        if limit == self.limit || !heap::is_tunable() {
            return;
        }
        let before = core::mem::replace(&mut self.limit, limit);
        if !matches!(self.tuning, Tuning::Untouched { .. }) {
            self.tune(Tuning::Keeping);
            if limit < before {
                self.release();
            }
        }
    }

    /// A query is about to free `bytes`.
    pub fn note_query(&mut self, bytes: usize) {
        self.period.largest_query = self.period.largest_query.max(bytes);
        match &mut self.tuning {
            Tuning::Padded => {}
            _ if bytes > self.limit / 2 => self.tune(Tuning::Padded),
            Tuning::Keeping => {}
            Tuning::Untouched { small_queries }
                if bytes < LARGE_QUERY && *small_queries < SMALL_QUERIES =>
            {
                *small_queries += 1;
            }
            Tuning::Untouched { .. } => self.tune(Tuning::Keeping),
        }
    }

    /// Releases what should not be kept, and says whether to review again.
    pub fn review(&mut self) -> bool {
        let period = core::mem::replace(&mut self.period, Period::NEW);
        let usage = heap::usage();
        let verdict = period.verdict(self.kept(&usage), usage.size, self.limit);
        match verdict {
            Verdict::Keep => {}
            Verdict::Probe => {
                self.trim(usage.top.saturating_sub(SLIVER));
                self.period.probed_at = Some(heap::usage().size);
            }
            Verdict::TrimToLimit => self.trim(self.limit),
            Verdict::Release | Verdict::ReleaseAndSleep => self.release(),
        }
        verdict != Verdict::ReleaseAndSleep
    }

    /// An estimate of the freed memory that is resident. malloc's own count includes the holes
    /// that it has given back already, and a pad that was never touched, so the kernel's count bounds it.
    pub fn kept(&self, &Usage { used, free, .. }: &Usage) -> usize {
        match (self.baseline, heap::resident()) {
            (Some(baseline), Some(resident)) => {
                (resident as isize - used as isize - baseline).clamp(0, free as isize) as usize
            }
            (None, Some(resident)) => free.min(resident),
            (_, None) => free,
        }
    }

    fn release(&mut self) {
        if self.tuning == Tuning::Padded {
            self.tune(Tuning::Keeping);
        }
        self.trim(0);
        self.baseline =
            heap::resident().map(|resident| resident as isize - heap::usage().used as isize);
    }

    fn trim(&mut self, pad: usize) {
        let before = heap::resident();
        heap::trim(pad);
        let released =
            before.zip(heap::resident()).map_or(0, |(before, after)| before.saturating_sub(after));
        self.released_bytes += released as u64;
        self.releases += 1;
    }

    #[cold]
    fn tune(&mut self, tuning: Tuning) {
        self.tuning = tuning;
        heap::tune(self.limit, if tuning == Tuning::Padded { self.limit } else { 0 });
    }
}
