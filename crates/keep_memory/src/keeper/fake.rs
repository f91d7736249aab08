//! A backend with a made-up clock, and a heap that grows and shrinks by glibc's rules.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ffi::CStr;
use std::ops::Range;
use std::rc::Rc;

use pg::Counter;

use super::{Keeper, PIECE, Process};

pub const MB: usize = 1 << 20;
const PAGE: usize = 4 << 10;
/// What glibc leaves free at the top, and at first also the most that it leaves there.
const PAD: usize = 128 << 10;
/// The blocks in which a query takes its memory.
const BLOCK: usize = 64 << 10;

#[derive(Default)]
pub struct Heap {
    /// The size of each free stretch below `end`, by its start. No two of them touch.
    holes: BTreeMap<usize, usize>,
    /// Where the last block in use ends.
    end: usize,
    top: usize,
    /// With more than this free above `end`, the top comes down. A block of half this size is mapped.
    pub threshold: usize,
    /// For each page below `top`.
    resident: Vec<bool>,
}

impl Heap {
    fn allocate(&mut self, size: usize) -> usize {
        let fitting = self.holes.iter().filter(|&(_, &room)| room >= size);
        if let Some((&start, &room)) = fitting.min_by_key(|&(_, &room)| room) {
            self.holes.remove(&start);
            self.holes.extend((room > size).then_some((start + size, room - size)));
            return start;
        }
        self.end += size;
        if self.end > self.top {
            self.move_top();
        }
        self.end - size
    }

    fn free(&mut self, Range { mut start, mut end }: Range<usize>) {
        let before = self.holes.range(..start).next_back();
        if let Some((&earlier, _)) = before.filter(|&(&at, &size)| at + size == start) {
            self.holes.remove(&earlier);
            start = earlier;
        }
        end += self.holes.remove(&end).unwrap_or(0);
        if end < self.end {
            self.holes.insert(start, end - start);
        } else {
            self.end = start;
            if self.top - self.end > self.threshold {
                self.move_top();
            }
        }
    }

    fn move_top(&mut self) {
        self.top = (self.end + PAD).next_multiple_of(PAGE);
        self.resident.resize(self.top / PAGE, false);
    }

    /// Returns how much of the range this changes.
    fn make_resident(&mut self, range: Range<usize>, resident: bool) -> usize {
        let pages = self.resident.get_mut(range.start.div_ceil(PAGE)..range.end / PAGE);
        let changed = pages.unwrap_or_default().iter_mut().filter(|page| **page != resident);
        changed.map(|page| *page = resident).count() * PAGE
    }
}

pub struct Block(Rc<RefCell<Heap>>, Range<usize>);

impl Drop for Block {
    fn drop(&mut self) {
        self.0.borrow_mut().free(self.1.clone());
    }
}

#[derive(Default)]
pub struct Fake {
    pub heap: Rc<RefCell<Heap>>,
    pub now: Cell<u64>,
    pub allowance: Cell<usize>,
    /// What the other processes leave of the server's total.
    pub share: Cell<usize>,
    kept: Cell<usize>,
    counts: RefCell<BTreeMap<&'static CStr, u64>>,
    /// How much each call of `discard` has given back.
    pub discards: RefCell<Vec<usize>>,
}

impl Fake {
    fn allocate(&self, size: usize) -> Block {
        let start = self.heap.borrow_mut().allocate(size);
        Block(self.heap.clone(), start..start + size)
    }
}

fn total(blocks: &[Block]) -> usize {
    blocks.iter().map(|block| block.1.len()).sum()
}

impl Process for Fake {
    type Block = Block;
    type Holes = Vec<Block>;

    fn now(&self) -> u64 {
        self.now.get()
    }

    fn top(&self) -> usize {
        self.heap.borrow().top
    }

    fn fits(&self, size: usize) -> bool {
        size < self.heap.borrow().threshold / 2
    }

    fn take_holes(&self, height: usize, _: usize, _: usize) -> (Vec<Block>, usize) {
        let mut blocks = Vec::new();
        self.heap.borrow_mut().holes.retain(|&start, &mut size| {
            let is_taken = size >= PIECE && start + size <= height;
            blocks.extend(is_taken.then(|| Block(self.heap.clone(), start..start + size)));
            !is_taken
        });
        let total = total(&blocks);
        (blocks, total)
    }

    fn discard(&self, holes: &Vec<Block>, range: Range<usize>) -> usize {
        let within = |Block(_, it): &Block| it.start.max(range.start)..it.end.min(range.end);
        let heap = &mut self.heap.borrow_mut();
        let size = holes.iter().map(|hole| heap.make_resident(within(hole), false)).sum();
        self.discards.borrow_mut().push(size);
        size
    }

    fn pin(&self, holes: Vec<Block>, height: usize, limit: usize) -> Option<(Block, usize)> {
        let end = self.heap.borrow().end;
        let room = height.saturating_sub(end).min(limit.checked_sub(total(&holes))?);
        let mut heap = self.heap.borrow_mut();
        heap.end += room + PAGE;
        heap.move_top();
        heap.free(end..end + room);
        drop(heap);
        Some((Block(self.heap.clone(), end + room..end + room + PAGE), end + room))
    }

    fn allowance(&self) -> usize {
        self.allowance.get()
    }

    fn kept(&self) -> usize {
        self.kept.get()
    }

    fn set_kept(&self, size: usize) {
        self.kept.set(size);
    }

    fn reserve(&self, wanted: usize) -> usize {
        let granted = wanted.min(self.share.get());
        self.kept.set(self.kept.get().max(granted));
        granted
    }

    fn is_within_total(&self) -> bool {
        self.kept.get() <= self.share.get()
    }

    fn count(&self, counter: &'static Counter, amount: u64) {
        *self.counts.borrow_mut().entry(counter.name).or_default() += amount;
    }
}

/// Calls the keeper where the patch does.
pub struct FakeBackend {
    pub process: Fake,
    keeper: Keeper<Fake>,
    /// `pg_amapi.keep_memory`.
    pub setting: usize,
    /// How often a wait has ended for the keeper's sake.
    pub wakeups: u32,
}

impl FakeBackend {
    pub fn new(setting: usize) -> Self {
        let process = Fake::default();
        process.now.set(1_000_000);
        process.allowance.set(usize::MAX);
        process.share.set(usize::MAX);
        process.heap.borrow_mut().threshold = PAD;
        Self { process, keeper: Keeper::NEW, setting, wakeups: 0 }
    }

    /// Takes memory and writes to it. Returns it, and how much of it had to be faulted in.
    pub fn take(&self, size: usize) -> (Vec<Block>, usize) {
        let blocks: Vec<_> = (0..size / BLOCK).map(|_| self.process.allocate(BLOCK)).collect();
        let heap = &mut self.process.heap.borrow_mut();
        let faulted = blocks.iter().map(|block| heap.make_resident(block.1.clone(), true)).sum();
        (blocks, faulted)
    }

    /// Frees memory as a large context does.
    pub fn free(&mut self, blocks: Vec<Block>) {
        self.keeper.peak(&self.process, total(&blocks));
    }

    /// Runs a query of this size in no time, and returns the megabytes that it faults in.
    pub fn query(&mut self, size: usize) -> usize {
        self.keeper.begin(&self.process, self.setting);
        let (blocks, faulted) = self.take(size);
        self.free(blocks);
        (faulted + MB / 2) / MB
    }

    /// Waits for so many milliseconds, as `WaitEventSetWait` does.
    pub fn wait(&mut self, time: u64) {
        let (now, end) = (&self.process.now, self.process.now() + time);
        while let Some(delay) = self.keeper.release_if_due(&self.process, self.setting) {
            if now.get() + delay > end {
                break;
            }
            now.set(now.get() + delay);
            self.wakeups += 1;
        }
        now.set(end);
    }

    /// Runs so many queries, each followed by a wait, and returns the megabytes that each faults in.
    pub fn repeat(&mut self, times: usize, size: usize, pause: u64) -> Vec<usize> {
        let once = |_| {
            let faulted = self.query(size);
            self.wait(pause);
            faulted
        };
        (0..times).map(once).collect()
    }

    /// The megabytes of its heap that are resident.
    pub fn resident(&self) -> usize {
        let pages = self.process.heap.borrow().resident.iter().filter(|&&it| it).count();
        (pages * PAGE + MB / 2) / MB
    }

    pub fn counted(&self, counter: &Counter) -> u64 {
        self.process.counts.borrow().get(counter.name).copied().unwrap_or(0)
    }
}
