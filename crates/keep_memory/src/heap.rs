//! glibc's main heap, through nothing but `malloc`, `free` and `sbrk(0)`.

use core::ffi::c_void;
use core::ops::Range;
use core::ptr::NonNull;

/// Below glibc's lowest mmap threshold, so a block of this size always comes from the heap.
pub const PIECE: usize = 96 << 10;
/// Too large for the thread cache, as `malloc.rs` checks, so freeing it has an effect.
const PIN: usize = 2 << 10;
/// The start of a block, which our list and then malloc's own write to.
const LINKS: usize = 32;

/// Where the heap ends. This makes no system call.
pub fn top() -> usize {
    // SAFETY: With 0 it only reads.
    unsafe { libc::sbrk(0) as usize }
}

/// Whether malloc takes small blocks from the heap now.
pub fn is_in_use() -> bool {
    fits(PIN)
}

/// An address below the heap, and above any mapping that is.
fn floor() -> usize {
    // The heap follows the server's static data, unless the server was started through `ld.so`.
    Some((&raw const pg::sys::TopMemoryContext).addr()).filter(|&data| data < top()).unwrap_or(0)
}

/// Whether malloc would now put `size` bytes in the heap.
pub fn fits(size: usize) -> bool {
    Block::in_heap(size).is_some()
}

/// Memory from malloc.
///
/// # Invariants
///
/// It owns `size` bytes at `start`.
pub struct Block {
    start: NonNull<c_void>,
    size: usize,
}

// SAFETY: Any thread may free what malloc gave another.
unsafe impl Send for Block {}

impl Block {
    fn in_heap(size: usize) -> Option<Self> {
        // SAFETY: malloc takes any size.
        let block = Self { start: NonNull::new(unsafe { libc::malloc(size) })?, size };
        if (floor()..top()).contains(&block.range().start) {
            return Some(block);
        }
        // Freeing a large mapping would raise glibc's thresholds.
        drop(block.shrink());
        None
    }

    fn shrink(mut self) -> Self {
        // SAFETY: The block owns its memory. If `realloc` fails, it still does.
        if let Some(start) = NonNull::new(unsafe { libc::realloc(self.start.as_ptr(), PIN) }) {
            (self.start, self.size) = (start, PIN);
        }
        self
    }

    pub fn range(&self) -> Range<usize> {
        self.start.addr().get()..self.start.addr().get() + self.size
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: The block owns its memory, which is from malloc.
        unsafe { libc::free(self.start.as_ptr()) }
    }
}

/// The heap's larger holes, allocated for a moment in order to count, fill or discard them.
///
/// # Invariants
///
/// Each block begins with the `Option<Block>` that follows it in the list.
#[derive(Default)]
pub struct Holes {
    first: Option<Block>,
    pub total: usize,
}

impl Holes {
    /// Takes those below `height` in blocks of at most `size`, and stops once past `limit`.
    pub fn take(height: usize, mut size: usize, limit: usize) -> Self {
        let mut holes = Self::default();
        loop {
            holes.take_blocks(height, size.max(PIECE), limit);
            if size <= PIECE || holes.total > limit {
                return holes;
            }
            size /= 2;
        }
    }

    fn take_blocks(&mut self, height: usize, size: usize, limit: usize) {
        // malloc prefers the smallest hole, so one above `height` must be filled to get past it.
        let mut above = Self::default();
        while self.total <= limit && above.total <= limit {
            let top = top();
            match Block::in_heap(size) {
                Some(block) if block.range().end <= height => self.push(block),
                Some(block) if block.range().end + size + 2 * LINKS <= top => above.push(block),
                // The top of the heap is malloc's last resort, and one more block would grow it.
                _ => break,
            }
        }
    }

    /// Grows the heap up to `height`, or until the total is `limit`, and returns a pin at its top.
    pub fn pin(&mut self, height: usize, limit: usize) -> Option<Block> {
        loop {
            let block = Block::in_heap(PIECE).filter(|_| self.total <= limit)?;
            if block.range().start >= height || self.total + PIECE > limit {
                return Some(block.shrink());
            }
            self.push(block);
        }
    }

    /// Has the kernel take back the pages that lie in `range`, and returns their size.
    pub fn discard(&self, range: Range<usize>) -> usize {
        // SAFETY: It has no preconditions.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let discard = |block: &Block| {
            let start = (block.range().start + LINKS).max(range.start).next_multiple_of(page);
            let size = (block.range().end.min(range.end) / page * page).saturating_sub(start);
            if size > 0 {
                // SAFETY: The pages lie within a block that we own, and past its link.
                unsafe {
                    libc::madvise(block.start.as_ptr().with_addr(start), size, libc::MADV_DONTNEED)
                };
            }
            size
        };
        // SAFETY: Each block in the list begins with the `Option<Block>` that follows it.
        let next =
            |block: &&Block| unsafe { block.start.cast::<Option<Block>>().as_ref().as_ref() };
        core::iter::successors(self.first.as_ref(), next).map(discard).sum()
    }

    fn push(&mut self, block: Block) {
        self.total += block.size;
        // SAFETY: The block has room for the link, and malloc has aligned it.
        unsafe { block.start.cast().write(self.first.take()) };
        self.first = Some(block);
    }

    fn pop(&mut self) -> Option<Block> {
        let block = self.first.take()?;
        // SAFETY: The block begins with its link, which is read only once since the block leaves the list.
        self.first = unsafe { block.start.cast().read() };
        Some(block)
    }
}

impl Drop for Holes {
    fn drop(&mut self) {
        while self.pop().is_some() {}
    }
}
