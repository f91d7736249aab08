//! When a pin is placed, renewed and let go. Times are milliseconds, and sizes bytes.

use pg::monitor;

use super::feature::{KEPT_BYTES, PINS, RELEASED_BYTES, RELEASES, TOO_SMALL, TOTAL_REACHED};
use super::heap::{self, Block, Holes, PIECE};
use super::limits;

/// The least by which glibc shrinks its heap.
const FALL: usize = 128 << 10;
/// glibc maps every block of this size, and so never keeps one.
const ALWAYS_MAPPED: usize = 32 << 20;
/// The most that is given back at once, which takes about two milliseconds.
const STEP: usize = 16 << 20;
const BETWEEN_STEPS: u64 = 10;
/// Memory is reused at a high rate if that happens three times, with at most this in between.
const GAP: u64 = 1000;
const LEASE: u64 = 6000;
/// For the rest of a lease, queries are watched for signs that they use the memory.
const WATCHED: u64 = 4000;
/// Holes are counted in blocks of one part in so many. The last block that is tried does not fit, and
/// so adds that part to the process's peak.
const GRAINS: usize = 64;
/// A probe that fails costs system calls, so watching ends after this many in a row.
const MISSES: u8 = 32;
/// A stream of small queries is probed only so often in each tick of the clock.
const PROBES: u8 = 6;

/// The last three values that came in quick succession.
struct Streak([usize; 3], u64);

impl Streak {
    const NONE: Self = Self([0; 3], 0);

    /// Returns their least, which is 0 if there are fewer.
    fn note(&mut self, value: usize, now: u64) -> usize {
        let [_, older, old] = if now - self.1 <= GAP { self.0 } else { [0; 3] };
        *self = Self([older, old, value], now);
        older.min(old).min(value)
    }
}

struct Pin {
    block: Block,
    /// What the pin added to the heap, less what has been given back.
    room: core::ops::Range<usize>,
    /// The setting that it was placed under.
    limit: usize,
    /// Whether half of the memory is taken. A query uses it if that is so during it, and not before.
    full: bool,
    /// When it was last found not to be, and how often in that tick of the clock.
    spared: (u64, u8),
    misses: u8,
    uses: Streak,
    /// Whether the heap fell since the memory was last used, so that stock's is at its lowest.
    fell: bool,
    /// Whether so much was freed that the setting may be exceeded.
    suspect: bool,
    releasing: bool,
    due: u64,
}

impl Pin {
    /// Takes the holes, until their total is past `enough`.
    fn holes(&self, enough: usize) -> Holes {
        Holes::take(self.block.range().start, self.room.len() / GRAINS, enough)
    }

    /// The same in as few blocks as may be, since the page on which one begins cannot be discarded.
    fn whole_holes(&self) -> Holes {
        Holes::take(self.block.range().start, self.room.len().min(STEP), self.limit)
    }

    fn is_half_taken(&self) -> bool {
        let half = KEPT_BYTES.get() as usize / 2;
        self.holes(half).total <= half
    }

    fn is_watching(&self, now: u64) -> bool {
        !self.releasing && self.misses < MISSES && (self.fell || now + WATCHED >= self.due)
    }

    fn renew(&mut self, now: u64) {
        let kept = self.holes(self.limit).total;
        KEPT_BYTES.set(kept as u64);
        self.suspect |= kept > self.limit;
        self.due = now + LEASE;
    }
}

pub struct Keeper {
    /// The heap's greatest height since it last fell.
    high: usize,
    /// Its height when the last query began.
    low: usize,
    peaks: Streak,
    pin: Option<Pin>,
    /// What limits on memory allow, and until when that is taken to hold.
    allowed: (usize, u64),
    /// The server's total left no room, and is not looked at again before this.
    retry: u64,
}

impl Keeper {
    pub const NEW: Self =
        Self { high: 0, low: 0, peaks: Streak::NONE, pin: None, allowed: (0, 0), retry: 0 };

    /// A query begins, so the memory of the last one is free.
    #[inline]
    pub fn begin(&mut self, limit: usize) {
        self.low = heap::top();
        if self.pin.is_some() || self.low + FALL <= self.high {
            self.review(limit);
        }
    }

    /// A query is about to free memory, of which `size` is known.
    #[inline]
    pub fn peak(&mut self, size: usize) {
        let kept = KEPT_BYTES.get() as usize;
        let mapped = if size >= ALWAYS_MAPPED { self.low + size.saturating_sub(kept) } else { 0 };
        self.high = self.high.max(heap::top()).max(mapped);
        if let Some(pin) = &mut self.pin {
            pin.suspect |= kept + size > pin.limit;
            let now = now();
            let probes = if pin.spared.0 == now { pin.spared.1 } else { 0 };
            if !pin.full && pin.is_watching(now) && probes < PROBES {
                if pin.is_half_taken() {
                    (pin.full, pin.fell) = (true, false);
                } else {
                    pin.spared = (now, probes + 1);
                }
            }
        }
    }

    /// Gives back what is due, and returns how soon to call again if any memory is left.
    #[inline]
    pub fn tend(&mut self, limit: usize) -> Option<u64> {
        self.pin.as_ref()?;
        self.tend_pin(limit, now())
    }

    #[cold]
    fn tend_pin(&mut self, limit: usize, now: u64) -> Option<u64> {
        let pin = self.pin.as_mut()?;
        let at_once = limit < pin.limit
            || (core::mem::take(&mut pin.suspect) && pin.holes(pin.limit).total > pin.limit);
        if now < pin.due && !at_once {
            return Some(pin.due - now);
        }
        // glibc raises its thresholds as it sees larger blocks, and stock may keep all this by now.
        let fell = pin.fell || heap::top() + FALL <= self.high;
        let stock_keeps = !pin.releasing && !fell && {
            let _holes = pin.holes(pin.limit);
            heap::fits(pin.room.len() / 2)
        };
        while !stock_keeps && !pin.room.is_empty() {
            let step = pin.room.end.saturating_sub(STEP).max(pin.room.start)..pin.room.end;
            let holes = pin.whole_holes();
            RELEASED_BYTES.add(holes.discard(step.clone()) as u64);
            // Taking the holes has written to what earlier steps gave back, and a write may bring a huge page.
            holes.discard(step.end..pin.block.range().start);
            pin.room.end = step.start;
            if !at_once && !pin.room.is_empty() {
                (pin.releasing, pin.due) = (true, now + BETWEEN_STEPS);
                return Some(BETWEEN_STEPS);
            }
        }
        *self = Self::NEW;
        KEPT_BYTES.set(0);
        RELEASES.add(1);
        None
    }

    #[cold]
    fn review(&mut self, limit: usize) {
        let now = now();
        if limit > 0 && now >= self.allowed.1 {
            self.allowed = (limits::allowance(), now + GAP);
        }
        let limit = limit.min(self.allowed.0);
        if let Some(pin) = self.pin.as_mut().filter(|pin| pin.full && pin.is_watching(now)) {
            pin.full = pin.is_half_taken();
            pin.misses = if pin.full { pin.misses + 1 } else { 0 };
            let is_reused = !pin.full && pin.uses.note(1, now) > 0 && now + WATCHED >= pin.due;
            if is_reused && monitor::sum_of(&KEPT_BYTES) <= limits::total() as u64 {
                pin.renew(now);
            }
        }
        if self.low + FALL <= self.high {
            let height = self.peaks.note(core::mem::take(&mut self.high), now);
            self.pin.iter_mut().for_each(|pin| pin.fell = true);
            if limit > 0 && height >= self.low + FALL && now >= self.retry {
                self.raise(height, limit, now);
            }
        }
        self.tend_pin(limit, now);
    }

    /// This goes all the way at once. A pin part of the way up would have a large block that does not fit
    /// below it go on top, and so raise the query's peak.
    fn raise(&mut self, height: usize, limit: usize, now: u64) {
        // The margin is for the holes that are too small to count.
        let cap = limit - limit / 32;
        if KEPT_BYTES.get() as usize + 2 * PIECE > cap {
            return TOO_SMALL.add(1);
        }
        let floor = self.pin.as_ref().map_or(self.low, |pin| pin.room.start.min(self.low));
        let mut holes = Holes::take(self.low, (height - floor) / GRAINS, cap);
        let (before, least) = (KEPT_BYTES.get(), holes.total + 2 * PIECE);
        let wanted = cap.min(least + height - self.low);
        let granted = monitor::reserve(&KEPT_BYTES, wanted as u64, limits::total() as u64) as usize;
        if granted < wanted {
            TOTAL_REACHED.add(1);
            self.retry = now + GAP;
        }
        let place = || {
            // A new hole changes where malloc puts each block. Most blocks are only partly used, so the
            // pages of the old layout would stay resident beside those of the new.
            holes.discard(0..self.low);
            holes.pin(height, granted)
        };
        let Some(block) = (granted >= least).then(place).flatten() else {
            KEPT_BYTES.set(before);
            self.peaks = Streak::NONE;
            return TOO_SMALL.add(u64::from(least > cap));
        };
        drop(holes);
        let pin = self.pin.insert(Pin {
            room: floor..block.range().start,
            block,
            limit,
            full: false,
            spared: (0, 0),
            misses: 0,
            uses: Streak::NONE,
            fell: true,
            suspect: false,
            releasing: false,
            due: 0,
        });
        pin.renew(now);
        PINS.add(1);
    }
}

fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: It writes only the struct.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_COARSE, &mut time) };
    time.tv_sec as u64 * 1000 + time.tv_nsec as u64 / 1_000_000
}

#[test]
fn a_streak_is_three_in_quick_succession() {
    let mut streak = Streak::NONE;
    let notes = [(5, 9000), (7, 9500), (6, 10_500), (9, 10_501), (9, 11_502), (9, 11_503)];
    assert_eq!(notes.map(|(value, time)| streak.note(value, time)), [0, 0, 5, 6, 0, 0]);
}
