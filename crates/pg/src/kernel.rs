//! What the kernel tells in /proc.

use core::ffi::{CStr, c_int};

/// What `parse` makes of the first 4 kB of a file, if that can be read.
pub fn read<T>(path: &CStr, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
    let mut text = [0u8; 4096];
    // SAFETY: The write stays within the buffer. The descriptor is closed at once, so it fits in the few
    // that the server leaves spare.
    let length = unsafe {
        let file = libc::open(path.as_ptr(), libc::O_RDONLY | libc::O_CLOEXEC);
        if file < 0 {
            return None;
        }
        let length = libc::read(file, text.as_mut_ptr().cast(), text.len());
        libc::close(file);
        usize::try_from(length).ok()?
    };
    parse(core::str::from_utf8(&text[..length]).ok()?)
}

/// The number on the first line that starts with `name`.
pub fn number_after(text: &str, name: &str) -> Option<usize> {
    text.lines()
        .find_map(|line| line.strip_prefix(name))?
        .split_ascii_whitespace()
        .next()?
        .parse()
        .ok()
}

/// The minor page faults of a process.
pub fn page_faults(pid: c_int) -> Option<u64> {
    let mut path = [0u8; 32];
    // SAFETY: The write stays within the buffer.
    unsafe { libc::snprintf(path.as_mut_ptr().cast(), path.len(), c"/proc/%d/stat".as_ptr(), pid) };
    read(CStr::from_bytes_until_nul(&path).ok()?, |text| {
        text.rsplit(')').next()?.split_ascii_whitespace().nth(7)?.parse().ok()
    })
}
