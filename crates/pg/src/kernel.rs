//! What the kernel tells in /proc and /sys.
//!
//! This does without stdio, whose blocks from malloc could come to hold the top of the heap.

use core::ffi::{CStr, c_int};

/// A line with a path in it fits. A longer one, such as a user's many groups, is passed over.
const LONGEST_LINE: usize = 2 * libc::PATH_MAX as usize;

/// The first value that `parse` makes of a line of the file, if that can be read.
pub fn find_line<T>(path: &CStr, mut parse: impl FnMut(&[u8]) -> Option<T>) -> Option<T> {
    // SAFETY: The path ends in NUL. The descriptor is closed at once, so it fits in the few that the
    // server leaves spare.
    let file = unsafe { libc::open(path.as_ptr(), libc::O_RDONLY | libc::O_CLOEXEC) };
    if file < 0 {
        return None;
    }
    let (mut buffer, mut unfinished, mut is_too_long) = ([0u8; LONGEST_LINE], 0, false);
    let found = loop {
        let room = &mut buffer[unfinished..];
        // SAFETY: The write stays within the buffer.
        let length = unsafe { libc::read(file, room.as_mut_ptr().cast(), room.len()) };
        if length <= 0 {
            break None;
        }
        let end = unfinished + length as usize;
        let mut lines = buffer[..end].split(|&byte| byte == b'\n');
        unfinished = lines.next_back().map_or(0, <[u8]>::len);
        let found = lines.skip(is_too_long.into()).find_map(&mut parse);
        if found.is_some() {
            break found;
        }
        is_too_long = unfinished == end && (is_too_long || end == LONGEST_LINE);
        unfinished = if is_too_long { 0 } else { unfinished };
        buffer.copy_within(end - unfinished..end, 0);
    };
    // SAFETY: It is ours.
    unsafe { libc::close(file) };
    found
}

/// The number after `name` on the first line of the file that starts with that.
pub fn number(path: &CStr, name: &str) -> Option<usize> {
    find_line(path, |line| word(line.strip_prefix(name.as_bytes())?, 0))
}

fn word(text: &[u8], index: usize) -> Option<usize> {
    core::str::from_utf8(text).ok()?.split_ascii_whitespace().nth(index)?.parse().ok()
}

/// The minor page faults of a process.
pub fn page_faults(pid: c_int) -> Option<u64> {
    let mut path = [0u8; 32];
    // SAFETY: The write stays within the buffer.
    unsafe { libc::snprintf(path.as_mut_ptr().cast(), path.len(), c"/proc/%d/stat".as_ptr(), pid) };
    let after_name = |line: &[u8]| word(line.rsplit(|&byte| byte == b')').next()?, 7);
    find_line(CStr::from_bytes_until_nul(&path).ok()?, after_name).map(|faults| faults as u64)
}

#[test]
fn a_line_is_found_after_any_length_of_any_bytes() {
    extern crate std;
    let file = tempfile::NamedTempFile::new().unwrap();
    let path = std::ffi::CString::new(file.path().to_str().unwrap()).unwrap();
    let around = |length: usize| length - 30..length + 30;
    for length in
        [around(4096), around(LONGEST_LINE), around(3 * LONGEST_LINE)].into_iter().flatten()
    {
        // Wherever the long line is cut, what follows the cut is not a line.
        let long = b"VmData: 1 ".repeat(length / 10 + 1);
        let text = [b"Name:\t\xff\nGroups: ", &long[long.len() - length..], b"\nVmData:\t 42 kB\n"];
        std::fs::write(&file, text.concat()).unwrap();
        assert_eq!(
            [number(&path, "VmData:"), number(&path, "VmSize:")],
            [Some(42), None],
            "{length}"
        );
    }
}
