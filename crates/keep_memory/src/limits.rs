//! How much may be kept, by one process under a limit on its memory, and by the whole server.
//!
//! Kept memory counts against such a limit, and cannot serve a block that is larger than its holes. Nor
//! can it be given back when an allocation fails, since that query's own blocks by then lie among it.
//! So the only way not to fail where stock succeeds is to keep little or nothing to begin with.

use pg::Local;
use pg::kernel::number;

use super::cgroup;
use registry::settings::KEEP_MEMORY_TOTAL;

/// With less room than this under a limit, nothing is kept.
const NEAR: usize = 1 << 30;
/// With more, at most one part in so many is.
const SHARE: usize = 64;
/// By default, the server may keep one part in so many of the memory.
const SERVERS_SHARE: usize = 16;

/// That part, and the second in which it was worked out, since a group's limit can change.
static DEFAULT_TOTAL: Local<usize> = Local::new(0);
static READ_IN: Local<i64> = Local::new(-1);

/// The most that all processes together may keep, at the time `now` in milliseconds.
pub fn total(now: u64) -> usize {
    usize::try_from(KEEP_MEMORY_TOTAL.get()).map(|kb| kb * 1024).unwrap_or_else(|_| {
        let second = (now / 1000) as i64;
        if READ_IN.get() != second {
            READ_IN.set(second);
            DEFAULT_TOTAL.set(machines_memory().min(cgroup::limit()) / SERVERS_SHARE);
        }
        DEFAULT_TOTAL.get()
    })
}

fn machines_memory() -> usize {
    // SAFETY: It has no preconditions.
    unsafe { (libc::sysconf(libc::_SC_PHYS_PAGES) * libc::sysconf(libc::_SC_PAGESIZE)) as usize }
}

/// The most that this process may keep now. It is a power of two, so that it seldom changes, or 0.
pub fn allowance() -> usize {
    let under_own = |resource, used: &str| {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
        // SAFETY: It writes only the struct.
        unsafe { libc::getrlimit(resource, &mut limit) };
        if limit.rlim_cur == libc::RLIM_INFINITY {
            return usize::MAX;
        }
        let kb = number(c"/proc/self/status", used);
        kb.map_or(0, |kb| (limit.rlim_cur as usize).saturating_sub(kb * 1024))
    };
    let is_strict = number(c"/proc/sys/vm/overcommit_memory", "") == Some(2);
    let machine = if is_strict { uncommitted().unwrap_or(0) } else { usize::MAX };
    share_of(
        machine
            .min(under_own(libc::RLIMIT_DATA, "VmData:"))
            .min(under_own(libc::RLIMIT_AS, "VmSize:")),
    )
}

fn share_of(room: usize) -> usize {
    if room < NEAR { 0 } else { 1 << (room / SHARE).ilog2() }
}

/// The bytes that `vm.overcommit_memory = 2` still allows.
fn uncommitted() -> Option<usize> {
    let [limit, used] =
        ["CommitLimit:", "Committed_AS:"].map(|name| number(c"/proc/meminfo", name));
    Some(limit?.saturating_sub(used?) * 1024)
}

#[test]
fn a_limit_allows_a_share_of_what_is_left() {
    let left = [8 << 30, (8 << 30) - 1, 1 << 30, (1 << 30) - 1, 0];
    assert_eq!(left.map(|room| share_of(room) >> 20), [128, 64, 16, 0, 0]);
    assert!(uncommitted().is_some());
}
