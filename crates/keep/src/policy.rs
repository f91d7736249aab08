//! When to give memory back. This is arithmetic only; the caller measures and acts.

/// Less than this is not worth a busy backend's page faults.
const SLACK: usize = 512 * 1024;
/// The most reviews in a row that a busy backend may keep memory with no sign of reusing it.
const MAX_PATIENCE: u32 = 12;

/// What a review decides.
#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Keep,
    /// The memory is in use, but there is more of it than the limit.
    TrimToLimit,
    Release,
    /// Release, and do not review again until there is work.
    ReleaseAndSleep,
}

/// What is known of a backend's use of its memory.
#[derive(Clone, Copy)]
pub struct Policy {
    /// Whether it did any work since the last review.
    pub busy: bool,
    /// The memory of the largest query since the last review.
    pub largest_query: usize,
    /// How much the last release from a busy backend gave back.
    released: usize,
    /// Reviews since that release, or since the memory was last seen in use.
    unused_for: u32,
    just_released: bool,
    patience: u32,
}

impl Policy {
    pub const NEW: Self = Self {
        busy: false,
        largest_query: 0,
        released: 0,
        unused_for: 0,
        just_released: false,
        patience: 1,
    };

    /// Decides about `kept` bytes of freed memory, and starts the next period.
    pub fn review(&mut self, kept: usize, limit: usize) -> Verdict {
        if !core::mem::take(&mut self.busy) {
            *self = Self::NEW;
            return Verdict::ReleaseAndSleep;
        }

        // A query's size at its end misses what it freed on the way. If what we released came
        // straight back it was in use after all, so wait longer before trying that again.
        let as_before = (self.released / 2..=self.released * 2).contains(&kept);
        if core::mem::take(&mut self.just_released) && as_before {
            self.patience = (self.patience * 2).min(MAX_PATIENCE);
        } else if !as_before {
            self.patience = 1;
        }

        let in_use = core::mem::take(&mut self.largest_query) >= kept / 2;
        self.unused_for = if in_use || kept < SLACK { 0 } else { self.unused_for + 1 };
        if self.unused_for >= self.patience {
            (self.released, self.unused_for, self.just_released) = (kept, 0, true);
            Verdict::Release
        } else if kept > limit + limit / 8 + SLACK {
            Verdict::TrimToLimit
        } else {
            Verdict::Keep
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Verdict::*;
    use super::*;

    const MB: usize = 1 << 20;

    fn busy(policy: &mut Policy, largest_query: usize, kept: usize) -> Verdict {
        (policy.busy, policy.largest_query) = (true, largest_query);
        policy.review(kept, 128 * MB)
    }

    /// The reviews, counted from 1, that release under a load whose memory no query shows.
    fn releases_of_unseen_load(policy: &mut Policy, reviews: u32) -> impl Iterator<Item = u32> {
        (1..=reviews).filter(|_| busy(policy, 0, 40 * MB) == Release)
    }

    #[test]
    fn memory_in_use_is_kept_until_the_backend_idles() {
        let mut policy = Policy::NEW;
        assert!((0..100).all(|_| busy(&mut policy, 30 * MB, 40 * MB) == Keep));
        assert_eq!(policy.review(40 * MB, 128 * MB), ReleaseAndSleep);
    }

    #[test]
    fn small_queries_do_not_hold_what_a_big_one_left() {
        let mut policy = Policy::NEW;
        assert_eq!(busy(&mut policy, 40 * MB, 40 * MB), Keep);
        assert_eq!(busy(&mut policy, 50_000, 40 * MB), Release);
        assert_eq!(busy(&mut policy, 50_000, 200_000), Keep);
    }

    #[test]
    fn more_than_the_limit_is_trimmed() {
        assert_eq!(busy(&mut { Policy::NEW }, 500 * MB, 500 * MB), TrimToLimit);
    }

    #[test]
    fn mistaken_releases_become_rare() {
        assert!(releases_of_unseen_load(&mut { Policy::NEW }, 40).eq([1, 3, 7, 15, 27, 39]));
    }

    #[test]
    fn patience_does_not_cover_a_much_larger_amount() {
        let mut policy = Policy::NEW;
        assert_eq!(releases_of_unseen_load(&mut policy, 16).last(), Some(15));
        assert_eq!(busy(&mut policy, 0, 100 * MB), Release);
    }
}
