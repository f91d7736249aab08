//! The limit on memory that this process's control group is under, as systemd or a container sets it.

use core::ffi::CStr;
use core::iter::successors;

use pg::kernel::{find_line, number};

/// Where a version of control groups is mounted, and a group's files that limit its memory.
type Version = (&'static [u8], &'static [&'static [u8]]);

const FIRST: Version = (b"/sys/fs/cgroup/memory", &[b"/memory.limit_in_bytes\0"]);
const SECOND: Version = (b"/sys/fs/cgroup", &[b"/memory.max\0", b"/memory.high\0"]);

/// The least limit of the group and its ancestors, in bytes.
pub fn limit() -> usize {
    let mut least = usize::MAX;
    // A host may have both versions, so no line ends the search.
    find_line(c"/proc/self/cgroup", |line| {
        least = files(line).filter_map(read).fold(least, usize::min);
        None::<()>
    });
    least
}

/// For a line of `/proc/self/cgroup`, the parts of the path of each file that may have a limit.
///
/// A container may have its own group mounted as the root, and still be told the host's path. Then only
/// the last of the ancestors exists, and that is its own.
fn files(line: &[u8]) -> impl Iterator<Item = [&[u8]; 3]> {
    let mut fields = line.splitn(3, |&byte| byte == b':').skip(1);
    let (controllers, group) = (fields.next().unwrap_or_default(), fields.next());
    let has_memory = controllers.split(|&byte| byte == b',').any(|it| it == b"memory");
    let (mount, names) = if has_memory { FIRST } else { SECOND };
    let group = group.filter(|_| has_memory || controllers.is_empty());
    let groups = successors(group, |it| Some(&it[..it.iter().rposition(|&byte| byte == b'/')?]));
    groups.flat_map(move |group| names.iter().map(move |name| [mount, group, name]))
}

/// A group without a limit says `max`.
fn read(parts: [&[u8]; 3]) -> Option<usize> {
    let mut path = [1; libc::PATH_MAX as usize];
    path.iter_mut().zip(parts.into_iter().flatten()).for_each(|(to, from)| *to = *from);
    number(CStr::from_bytes_until_nul(&path).ok()?, "")
}

#[test]
fn a_group_and_each_ancestor_is_read_in_either_version() {
    let paths = |line: &str| -> Vec<_> {
        let path = |parts: [&[u8]; 3]| String::from_utf8(parts.concat()).unwrap();
        files(line.as_bytes())
            .map(|it| path(it).replace("/sys/fs/cgroup", "").replace('\0', ""))
            .collect()
    };
    let second =
        ["/a/b:c", "/a", ""].map(|it| [format!("{it}/memory.max"), format!("{it}/memory.high")]);
    assert_eq!(paths("0::/a/b:c"), second.concat());
    assert_eq!(
        paths("4:cpu,memory:/a"),
        ["/memory/a/memory.limit_in_bytes", "/memory/memory.limit_in_bytes"]
    );
    assert!(
        paths("3:cpu:/a").is_empty()
            && paths("1:name=systemd:/a").is_empty()
            && paths("").is_empty()
    );
}
