//! How much may be kept, by one process under a limit on its memory, and by the whole server.
//!
//! Kept memory counts against such a limit, and cannot serve a block that is larger than its holes. Nor
//! can it be given back when an allocation fails, since that query's own blocks by then lie among it.
//! So the only way not to fail where stock succeeds is to keep little or nothing to begin with.

use pg::Local;
use pg::kernel::{number_after, read};

use super::feature::TOTAL;

/// With less room than this under a limit, nothing is kept.
const NEAR: usize = 1 << 30;
/// With more, at most one part in so many is.
const SHARE: usize = 64;
/// By default, the server may keep one part in so many of the memory.
const SERVERS_SHARE: usize = 16;

/// That part, or 0 until it is first needed.
static DEFAULT_TOTAL: Local<usize> = Local::new(0);

/// The most that all processes together may keep.
pub fn total() -> usize {
    TOTAL.given().unwrap_or_else(|| {
        if DEFAULT_TOTAL.get() == 0 {
            DEFAULT_TOTAL.set(memory() / SERVERS_SHARE);
        }
        DEFAULT_TOTAL.get()
    })
}

/// The machine's, or the container's under either version of control groups.
fn memory() -> usize {
    // SAFETY: It has no preconditions.
    let machine =
        unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) * libc::sysconf(libc::_SC_PAGESIZE) };
    [c"/sys/fs/cgroup/memory.max", c"/sys/fs/cgroup/memory/memory.limit_in_bytes"]
        .into_iter()
        .filter_map(|file| read(file, |text| number_after(text, "")))
        .fold(machine as usize, usize::min)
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
        let kb = read(c"/proc/self/status", |text| number_after(text, used));
        kb.map_or(0, |kb| (limit.rlim_cur as usize).saturating_sub(kb * 1024))
    };
    let is_strict =
        read(c"/proc/sys/vm/overcommit_memory", |text| number_after(text, "")) == Some(2);
    let machine =
        if is_strict { read(c"/proc/meminfo", uncommitted).unwrap_or(0) } else { usize::MAX };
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
fn uncommitted(meminfo: &str) -> Option<usize> {
    let [limit, used] = ["CommitLimit:", "Committed_AS:"].map(|name| number_after(meminfo, name));
    Some(limit?.saturating_sub(used?) * 1024)
}

#[test]
fn strict_overcommit_allows_a_share_of_what_is_left() {
    let allowed = |used: u32| {
        let meminfo =
            format!("MemTotal: 9 kB\nCommitLimit:     8388608 kB\nCommitted_AS: {used} kB\n");
        uncommitted(&meminfo).map(|room| share_of(room) >> 20)
    };
    assert_eq!([0, 1, 7_340_032, 7_340_033, 9_000_000].map(allowed), [128, 64, 16, 0, 0].map(Some));
    assert!(read(c"/proc/meminfo", uncommitted).is_some());
}
