//! When a pin is placed, renewed and let go. Times are milliseconds, and sizes bytes.

#[cfg(test)]
mod fake;
#[cfg(test)]
mod tests;

use super::counters::{PINS, RELEASED_BYTES, RELEASES, TOO_SMALL, TOTAL_REACHED};
use super::heap::PIECE;
use super::process::Process;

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

struct Pin<P: Process> {
    _block: P::Block,
    /// Where that is.
    place: usize,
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

impl<P: Process> Pin<P> {
    /// Takes the holes, until their total is past `enough`.
    fn holes(&self, process: &P, enough: usize) -> (P::Holes, usize) {
        process.take_holes(self.place, self.room.len() / GRAINS, enough)
    }

    /// How much is free below it, as far as that is within `enough`.
    fn free(&self, process: &P, enough: usize) -> usize {
        self.holes(process, enough).1
    }

    /// The holes in as few blocks as may be, since the page on which one begins cannot be discarded.
    fn whole_holes(&self, process: &P) -> P::Holes {
        process.take_holes(self.place, self.room.len().min(STEP), self.limit).0
    }

    fn is_half_taken(&self, process: &P) -> bool {
        let half = process.kept() / 2;
        self.free(process, half) <= half
    }

    fn is_watching(&self, now: u64) -> bool {
        !self.releasing && self.misses < MISSES && (self.fell || now + WATCHED >= self.due)
    }

    fn renew(&mut self, process: &P, now: u64) {
        let kept = self.free(process, self.limit);
        process.set_kept(kept);
        self.suspect |= kept > self.limit;
        self.due = now + LEASE;
    }
}

pub struct Keeper<P: Process> {
    /// The heap's greatest height since it last fell.
    high: usize,
    /// Its height when the last query began.
    low: usize,
    peaks: Streak,
    pin: Option<Pin<P>>,
    /// What limits on memory allow, and until when that is taken to hold.
    allowed: (usize, u64),
    /// The server's total left no room, and is not looked at again before this.
    retry: u64,
}

impl<P: Process> Keeper<P> {
    pub const NEW: Self =
        Self { high: 0, low: 0, peaks: Streak::NONE, pin: None, allowed: (0, 0), retry: 0 };

    /// A query begins, so the memory of the last one is free.
    pub fn begin(&mut self, process: &P, limit: usize) {
        self.low = process.top();
        if self.pin.is_some() || self.low + FALL <= self.high {
            self.review(process, limit);
        }
    }

    /// A query is about to free memory, of which `size` is known.
    #[inline]
    pub fn peak(&mut self, process: &P, size: usize) {
        let kept = process.kept();
        let mapped = if size >= ALWAYS_MAPPED { self.low + size.saturating_sub(kept) } else { 0 };
        self.high = self.high.max(process.top()).max(mapped);
        if let Some(pin) = &mut self.pin {
            pin.suspect |= kept + size > pin.limit;
            let now = process.now();
            let probes = if pin.spared.0 == now { pin.spared.1 } else { 0 };
            if !pin.full && pin.is_watching(now) && probes < PROBES {
                if pin.is_half_taken(process) {
                    (pin.full, pin.fell) = (true, false);
                } else {
                    pin.spared = (now, probes + 1);
                }
            }
        }
    }

    /// Gives back what is due, and returns how soon to call again if any memory is left.
    pub fn release_if_due(&mut self, process: &P, limit: usize) -> Option<u64> {
        self.pin.as_ref()?;
        self.review_lease(process, limit, process.now())
    }

    #[cold]
    fn review_lease(&mut self, process: &P, limit: usize, now: u64) -> Option<u64> {
        let pin = self.pin.as_mut()?;
        let at_once =
            limit < pin.limit || (pin.suspect && pin.free(process, pin.limit) > pin.limit);
        pin.suspect = false;
        if now < pin.due && !at_once {
            return Some(pin.due - now);
        }
        // glibc raises its thresholds as it sees larger blocks, and stock may keep all this by now.
        let fell = pin.fell || process.top() + FALL <= self.high;
        let stock_keeps = !pin.releasing && !fell && {
            let _holes = pin.holes(process, pin.limit);
            process.fits(pin.room.len() / 2)
        };
        while !stock_keeps && !pin.room.is_empty() {
            let step = pin.room.end.saturating_sub(STEP).max(pin.room.start)..pin.room.end;
            let holes = pin.whole_holes(process);
            process.count(&RELEASED_BYTES, process.discard(&holes, step.clone()) as u64);
            // Taking the holes has written to what earlier steps gave back, and a write may bring a huge page.
            process.discard(&holes, step.end..pin.place);
            pin.room.end = step.start;
            if !at_once && !pin.room.is_empty() {
                (pin.releasing, pin.due) = (true, now + BETWEEN_STEPS);
                return Some(BETWEEN_STEPS);
            }
        }
        *self = Self::NEW;
        process.set_kept(0);
        process.count(&RELEASES, 1);
        None
    }

    #[cold]
    fn review(&mut self, process: &P, limit: usize) {
        let now = process.now();
        if limit > 0 && now >= self.allowed.1 {
            self.allowed = (process.allowance(), now + GAP);
        }
        let limit = limit.min(self.allowed.0);
        if let Some(pin) = self.pin.as_mut().filter(|pin| pin.full && pin.is_watching(now)) {
            pin.full = pin.is_half_taken(process);
            pin.misses = if pin.full { pin.misses + 1 } else { 0 };
            if !pin.full {
                let is_reused = pin.uses.note(1, now) > 0;
                if is_reused && now + WATCHED >= pin.due && process.is_within_total() {
                    pin.renew(process, now);
                }
            }
        }
        if self.low + FALL <= self.high {
            let height = self.peaks.note(core::mem::take(&mut self.high), now);
            if let Some(pin) = &mut self.pin {
                pin.fell = true;
            }
            if limit > 0 && height >= self.low + FALL && now >= self.retry {
                self.raise(process, height, limit, now);
            }
        }
        self.review_lease(process, limit, now);
    }

    /// This goes all the way at once. A pin part of the way up would have a large block that does not fit
    /// below it go on top, and so raise the query's peak.
    fn raise(&mut self, process: &P, height: usize, limit: usize, now: u64) {
        // The margin is for the holes that are too small to count.
        let cap = limit - limit / 32;
        if process.kept() + 2 * PIECE > cap {
            return process.count(&TOO_SMALL, 1);
        }
        let floor = self.pin.as_ref().map_or(self.low, |pin| pin.room.start.min(self.low));
        let (holes, free) = process.take_holes(self.low, (height - floor) / GRAINS, cap);
        let (before, least) = (process.kept(), free + 2 * PIECE);
        let wanted = cap.min(least + height - self.low);
        let granted = process.reserve(wanted);
        if granted < wanted {
            process.count(&TOTAL_REACHED, 1);
            self.retry = now + GAP;
        }
        let place = || {
            // A new hole changes where malloc puts each block. Most blocks are only partly used, so the
            // pages of the old layout would stay resident beside those of the new.
            process.discard(&holes, 0..self.low);
            process.pin(holes, height, granted)
        };
        let Some((block, place)) = (granted >= least).then(place).flatten() else {
            process.set_kept(before);
            self.peaks = Streak::NONE;
            return process.count(&TOO_SMALL, u64::from(least > cap));
        };
        let pin = self.pin.insert(Pin {
            _block: block,
            place,
            room: floor..place,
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
        pin.renew(process, now);
        process.count(&PINS, 1);
    }
}
