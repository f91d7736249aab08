//! Lets every process read the others' counters, and their totals.
//!
//! At its first transaction a process claims a row of shared memory, and moves its counters there.
//! So counting costs no more than before. At its exit it adds them to the row of those that have ended.

use core::ffi::{CStr, c_int, c_void};
use core::ptr::null_mut;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicU64, fence};

use crate::kernel::page_faults;
use crate::shared::{self, Shared};
use crate::{Counter, Local, sys};

/// The name under which the kernel's count appears among the totals.
pub const PAGE_FAULTS: &CStr = c"page_faults";

/// Each row has its process's ID, its page faults, and then the counters in order.
const PID: usize = 0;
const FAULTS: usize = 1;
const FIRST_COUNTER: usize = 2;
/// Three rows come before the processes': what those that ended left, the greatest sums that anyone has read,
/// and the sums at the last reset.
const ENDED: usize = 0;
const GREATEST: usize = 1;
const AT_RESET: usize = 2;
const FIRST_PROCESS: usize = 3;
/// The row `AT_RESET` has this in place of a process's ID.
const RESET_TIME: usize = PID;

static TABLE: Shared<AtomicU64> = Shared::new(cells);
static COUNTER: Local<fn(usize) -> Option<&'static Counter>> = Local::new(|_| None);
static COLUMNS: Local<usize> = Local::new(1);
static CLAIMED: Local<bool> = Local::new(false);

fn cells() -> usize {
    // SAFETY: The postmaster sets the variable once, before it asks for shared memory.
    (FIRST_PROCESS + unsafe { sys::MaxBackends } as usize) * COLUMNS.get()
}

/// Starts sharing the counters that `counter` lists from 0. Call it once, while libraries are preloaded. The library
/// and the module each give their own `name` in `pg_shmem_allocations`, in case that one server has both.
pub fn start(name: &'static CStr, counter: fn(usize) -> Option<&'static Counter>) {
    TABLE.reserve(name);
    COUNTER.set(counter);
    // No two processes write to one cache line.
    COLUMNS.set((FIRST_COUNTER + counters().count()).next_multiple_of(16));
    // SAFETY: The callback is fit for every event.
    unsafe { sys::RegisterXactCallback(Some(at_first_transaction), null_mut()) }
}

fn rows() -> impl Iterator<Item = &'static [AtomicU64]> {
    TABLE.get().chunks_exact(COLUMNS.get())
}

fn live_rows() -> impl Iterator<Item = &'static [AtomicU64]> {
    rows().skip(FIRST_PROCESS).filter(|row| row[PID].load(Relaxed) != 0)
}

fn counters() -> impl Iterator<Item = (usize, &'static Counter)> {
    (FIRST_COUNTER..).zip((0..).map_while(COUNTER.get()))
}

extern "C" fn at_first_transaction(_: sys::XactEvent, _: *mut c_void) {
    claim();
    if sys::PG_VERSION_NUM >= 160_000 {
        // SAFETY: From PostgreSQL 16 on, a callback may remove itself.
        unsafe { sys::UnregisterXactCallback(Some(at_first_transaction), null_mut()) }
    }
}

fn claim() {
    if CLAIMED.get() {
        return;
    }
    CLAIMED.set(true);
    // SAFETY: The variable is set once, as the process starts.
    let pid = unsafe { sys::MyProcPid } as u64;
    let is_ours = |row: &[AtomicU64]| {
        row[PID].load(Relaxed) == 0 && row[PID].compare_exchange(0, pid, Acquire, Relaxed).is_ok()
    };
    if let Some((number, row)) =
        rows().enumerate().skip(FIRST_PROCESS).find(|(_, row)| is_ours(row))
    {
        // SAFETY: The callback may run at any exit.
        unsafe { sys::on_shmem_exit(Some(leave), number as sys::Datum) };
        counters().for_each(|(column, counter)| counter.move_to(Some(&row[column])));
    }
}

extern "C" fn leave(_: c_int, number: sys::Datum) {
    let Some((ended, row)) = rows().nth(ENDED).zip(rows().nth(number)) else { return };
    for (column, counter) in counters() {
        counter.move_to(None);
        let value = row[column].swap(0, Relaxed);
        ended[column].fetch_add(if counter.is_level { 0 } else { value }, Release);
    }
    row[PID].store(0, Release);
    // SAFETY: Zero is valid for the struct, which is all that the call writes.
    let faults = unsafe {
        let mut usage: libc::rusage = core::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage.ru_minflt
    };
    ended[FAULTS].fetch_add(faults as u64, Release);
}

/// The counter at `index` in the process `pid`. A process that has no row has counted nothing.
pub fn of_process(index: usize, pid: c_int) -> Option<(&'static CStr, u64)> {
    let (column, counter) = counters().nth(index)?;
    let row = live_rows().find(|row| row[PID].load(Relaxed) == pid as u64);
    Some((counter.name, row.map_or(0, |row| row[column].load(Relaxed))))
}

/// The total at `index` since the last reset. The first is of page faults.
pub fn total(index: usize) -> Option<(&'static CStr, u64)> {
    let column = FAULTS + index;
    let (name, is_level) = match index {
        0 => (PAGE_FAULTS, false),
        _ => COUNTER.get()(index - 1).map(|counter| (counter.name, counter.is_level))?,
    };
    let at_reset = rows().nth(AT_RESET)?[column].load(Relaxed);
    Some((name, if is_level { sum(column) } else { events(column).saturating_sub(at_reset) }))
}

/// A sum of events that never falls, even if this reading misses a process that is ending.
fn events(column: usize) -> u64 {
    let sum = sum(column);
    rows().nth(GREATEST).map_or(sum, |row| row[column].fetch_max(sum, Relaxed).max(sum))
}

/// Has the totals of events start again from 0.
pub fn reset() {
    let columns = counters().filter(|(_, counter)| !counter.is_level).map(|(column, _)| column);
    if let Some(at_reset) = rows().nth(AT_RESET) {
        for column in columns.chain([FAULTS]) {
            at_reset[column].store(events(column), Relaxed);
        }
        // SAFETY: It has no preconditions.
        at_reset[RESET_TIME].store(unsafe { sys::GetCurrentTimestamp() } as u64, Relaxed);
    }
}

/// When the totals last started from 0, if there are any.
pub fn reset_time() -> Option<sys::TimestampTz> {
    let time = rows().nth(AT_RESET)?[RESET_TIME].load(Relaxed) as sys::TimestampTz;
    Some(time).filter(|&time| time != 0).or_else(shared::made_at)
}

/// A level's sum over all processes.
pub fn sum_of(level: &Counter) -> u64 {
    counters().find(|&(_, it)| core::ptr::eq(it, level)).map_or(0, |(column, _)| sum(column))
}

/// Raises this process's `level` towards `wanted`, as far as its sum stays within `most`, and returns
/// how far that is. Nothing has to be given back, since a level ends with its process.
pub fn reserve(level: &Counter, wanted: u64, most: u64) -> u64 {
    claim();
    let room = || most.saturating_sub(sum_of(level) - level.get());
    let (before, granted) = (level.get(), if level.is_shared() { wanted.min(room()) } else { 0 });
    if granted > before {
        level.set(granted);
        // Of two processes that race, at least one sees the other's claim.
        fence(SeqCst);
        if room() < granted {
            level.set(before);
            return 0;
        }
    }
    granted
}

/// A process that ends meanwhile may be missed, but is never counted twice.
fn sum(column: usize) -> u64 {
    let ended = rows().nth(ENDED).map_or(0, |row| row[column].load(Acquire));
    let live = live_rows().map(|row| match column {
        FAULTS => page_faults(row[PID].load(Relaxed) as c_int).unwrap_or(0),
        _ => row[column].load(Relaxed),
    });
    ended + live.sum::<u64>()
}
