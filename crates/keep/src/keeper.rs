//! One process's kept memory: carries out the policy's verdicts on the heap.

use crate::heap;
use crate::policy::{Policy, Verdict};

pub struct Keeper {
    /// The limit in effect, in bytes. While it has only ever been 0, malloc is untouched.
    limit: usize,
    padded: bool,
    /// Resident memory less allocated memory, right after the last release.
    baseline: Option<isize>,
    pub policy: Policy,
    pub released_bytes: u64,
    pub releases: u64,
}

impl Keeper {
    pub const NEW: Self = Self {
        limit: 0,
        padded: false,
        baseline: None,
        policy: Policy::NEW,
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
        let lowered = limit < self.limit;
        self.limit = limit;
        heap::keep_up_to(limit);
        self.set_padded(false);
        if lowered {
            self.release();
        }
    }

    /// A query is about to free `bytes`.
    pub fn note_query(&mut self, bytes: usize) {
        self.policy.largest_query = self.policy.largest_query.max(bytes);
        // Once past the limit, `free` would give back everything, and that is a cliff again. A pad
        // makes it leave the limit's worth. It costs address space, so only large queries get it.
        if bytes > self.limit / 2 && !self.padded {
            self.set_padded(true);
        }
    }

    /// Releases what should not be kept, and says whether to review again.
    pub fn review(&mut self) -> bool {
        let verdict = self.policy.review(self.kept(), self.limit);
        match verdict {
            Verdict::Keep => {}
            Verdict::TrimToLimit => self.trim(self.limit),
            Verdict::Release | Verdict::ReleaseAndSleep => self.release(),
        }
        verdict != Verdict::ReleaseAndSleep
    }

    /// An estimate of the freed memory that is resident. malloc's own count includes the holes
    /// that it has given back already, so after a release the kernel's count bounds it.
    pub fn kept(&self) -> usize {
        let (used, free) = heap::used_and_free();
        match (self.baseline, heap::resident()) {
            (Some(baseline), Some(resident)) => {
                (resident as isize - used as isize - baseline).clamp(0, free as isize) as usize
            }
            _ => free,
        }
    }

    fn release(&mut self) {
        self.set_padded(false);
        self.trim(0);
        self.baseline =
            heap::resident().map(|resident| resident as isize - heap::used_and_free().0 as isize);
    }

    fn trim(&mut self, pad: usize) {
        let before = heap::resident();
        heap::trim(pad);
        let released =
            before.zip(heap::resident()).map_or(0, |(before, after)| before.saturating_sub(after));
        self.released_bytes += released as u64;
        self.releases += 1;
    }

    fn set_padded(&mut self, padded: bool) {
        self.padded = padded;
        heap::set_pad(if padded { self.limit } else { 0 });
    }
}
