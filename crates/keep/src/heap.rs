//! glibc's malloc: tuning it, measuring it and trimming it.

use core::ffi::{CStr, c_int};

use crate::keeper::Usage;

/// glibc's own initial value for each of the three parameters below.
const GLIBC_DEFAULT: usize = 128 * 1024;
/// The highest mmap threshold that glibc took before 2.35.
const OLD_MMAP_THRESHOLD_MAX: usize = 32 * 1024 * 1024;

/// Whether the heap is ours to tune: the administrator has not chosen how much of it is kept.
pub fn is_tunable() -> bool {
    let tunables = getenv(c"GLIBC_TUNABLES").and_then(|value| value.to_str().ok()).unwrap_or("");
    let theirs = [
        (c"MALLOC_TOP_PAD_", "glibc.malloc.top_pad="),
        (c"MALLOC_TRIM_THRESHOLD_", "glibc.malloc.trim_threshold="),
        (c"MALLOC_MMAP_THRESHOLD_", "glibc.malloc.mmap_threshold="),
        (c"MALLOC_MMAP_MAX_", "glibc.malloc.mmap_max="),
    ];
    !theirs.iter().any(|(variable, tunable)| {
        getenv(variable).is_some() || tunables.split(':').any(|item| item.starts_with(tunable))
    })
}

/// Has `free` keep up to `limit` bytes, and serves blocks of up to that size from the heap so
/// that they can be kept too. When `free` does trim it leaves `pad` bytes, and the heap also grows
/// in steps of that size. This ends glibc's own adjusting of the thresholds for good.
pub fn tune(limit: usize, pad: usize) {
    mallopt(libc::M_TRIM_THRESHOLD, limit);
    mallopt(libc::M_TOP_PAD, pad);
    if !mallopt(libc::M_MMAP_THRESHOLD, limit) {
        mallopt(libc::M_MMAP_THRESHOLD, OLD_MMAP_THRESHOLD_MAX);
    }
}

/// Gives back the free pages inside the heap, and all but `pad` bytes of those at its top.
pub fn trim(pad: usize) {
    // SAFETY: It touches free memory only.
    unsafe { libc::malloc_trim(pad) };
}

pub fn usage() -> Usage {
    // SAFETY: It only reads.
    let info = unsafe { libc::mallinfo() };
    // These wrap at 4 GB, which at worst mistimes a release. mallinfo2 would need glibc 2.33.
    let bytes = |count: c_int| count as u32 as usize;
    Usage {
        size: bytes(info.arena),
        used: bytes(info.uordblks) + bytes(info.hblkhd),
        free: bytes(info.fordblks),
        top: bytes(info.keepcost),
    }
}

/// The process's resident private memory, if /proc tells.
pub fn resident() -> Option<usize> {
    let mut buffer = [0u8; 128];
    // SAFETY: The read stays within the buffer, and the descriptor is our own. It is closed at
    // once, so it fits in the few that fd.c leaves spare.
    let (length, page) = unsafe {
        let fd = libc::open(c"/proc/self/statm".as_ptr(), libc::O_RDONLY | libc::O_CLOEXEC);
        if fd < 0 {
            return None;
        }
        let length = libc::read(fd, buffer.as_mut_ptr().cast(), buffer.len());
        libc::close(fd);
        (length, libc::sysconf(libc::_SC_PAGESIZE))
    };
    let text = str::from_utf8(buffer.get(..usize::try_from(length).ok()?)?).ok()?;
    let mut pages = text.split(' ').skip(1).map(|field| field.parse::<usize>().ok());
    let (resident, shared) = (pages.next()??, pages.next()??);
    Some(resident.saturating_sub(shared) * page as usize)
}

fn mallopt(parameter: c_int, bytes: usize) -> bool {
    let value = c_int::try_from(bytes.max(GLIBC_DEFAULT)).unwrap_or(c_int::MAX);
    // SAFETY: Any value is safe.
    unsafe { libc::mallopt(parameter, value) == 1 }
}

fn getenv(name: &CStr) -> Option<&'static CStr> {
    // SAFETY: glibc never frees a value, and the server does not change these variables.
    unsafe {
        let value = libc::getenv(name.as_ptr());
        (!value.is_null()).then(|| CStr::from_ptr(value))
    }
}
