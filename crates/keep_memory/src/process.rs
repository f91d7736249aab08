//! All that the keeper knows of its process. Times are milliseconds, and sizes bytes.
//!
//! The keeper's tests put a made-up clock and heap behind this.

use core::ops::Range;

use pg::{Counter, monitor};

use super::counters::KEPT_BYTES;
use super::{heap, limits};

pub trait Process {
    /// A block of the heap, which is freed when it is dropped.
    type Block;
    /// The heap's larger holes, which are allocated until this is dropped.
    type Holes;

    fn now(&self) -> u64;

    /// Where the heap ends.
    fn top(&self) -> usize;
    /// Whether malloc would now put `size` bytes in the heap.
    fn fits(&self, size: usize) -> bool;
    /// Takes the holes below `height` in blocks of at most `size`, and stops once past `limit`. Returns
    /// them with their total.
    fn take_holes(&self, height: usize, size: usize, limit: usize) -> (Self::Holes, usize);
    /// Has the kernel take back those of their pages that lie in `range`, and returns their size.
    fn discard(&self, holes: &Self::Holes, range: Range<usize>) -> usize;
    /// Grows the heap up to `height`, or until the holes' total is `limit`. Returns a small block at its
    /// top, and where that is.
    fn pin(&self, holes: Self::Holes, height: usize, limit: usize) -> Option<(Self::Block, usize)>;

    /// The most that limits on this process's memory let it keep.
    fn allowance(&self) -> usize;
    /// How much of the server's total is this process's.
    fn kept(&self) -> usize;
    fn set_kept(&self, size: usize);
    /// Raises that towards `wanted`, as far as the total allows, and returns how far that is.
    fn reserve(&self, wanted: usize) -> usize;
    /// Whether all processes together keep no more than they may.
    fn is_within_total(&self) -> bool;

    fn count(&self, counter: &'static Counter, amount: u64);
}

/// The process that this code runs in.
pub struct Real;

impl Process for Real {
    type Block = heap::Block;
    type Holes = heap::Holes;

    fn now(&self) -> u64 {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: It writes only the struct.
        unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_COARSE, &mut time) };
        time.tv_sec as u64 * 1000 + time.tv_nsec as u64 / 1_000_000
    }

    fn top(&self) -> usize {
        heap::top()
    }

    fn fits(&self, size: usize) -> bool {
        heap::fits(size)
    }

    fn take_holes(&self, height: usize, size: usize, limit: usize) -> (heap::Holes, usize) {
        let holes = heap::Holes::take(height, size, limit);
        let total = holes.total;
        (holes, total)
    }

    fn discard(&self, holes: &heap::Holes, range: Range<usize>) -> usize {
        holes.discard(range)
    }

    fn pin(
        &self,
        mut holes: heap::Holes,
        height: usize,
        limit: usize,
    ) -> Option<(heap::Block, usize)> {
        let block = holes.pin(height, limit)?;
        let place = block.range().start;
        Some((block, place))
    }

    fn allowance(&self) -> usize {
        limits::allowance()
    }

    fn kept(&self) -> usize {
        KEPT_BYTES.get() as usize
    }

    fn set_kept(&self, size: usize) {
        KEPT_BYTES.set(size as u64);
    }

    fn reserve(&self, wanted: usize) -> usize {
        monitor::reserve(&KEPT_BYTES, wanted as u64, limits::total(self.now()) as u64) as usize
    }

    fn is_within_total(&self) -> bool {
        monitor::sum_of(&KEPT_BYTES) <= limits::total(self.now()) as u64
    }

    fn count(&self, counter: &'static Counter, amount: u64) {
        counter.add(amount);
    }
}
