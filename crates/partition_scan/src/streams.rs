//! The tree of a table's partitions, and how an ordered scan goes through it.
//!
//! A *level* is one partitioned table of the tree, and a *leaf* a partition that has rows. A *stream* is a chain of leaves whose rows
//! follow one another in the scan's order, so that only one of them need be open. The scan merges its streams. A range's partitions
//! make one stream if the order is by its key, and a default or hash partition is a stream of its own.

/// What a level's partition is.
#[derive(Clone, Copy, PartialEq)]
pub enum Child {
    Pruned,
    /// Leaves are numbered in the order of their bounds, depth first.
    Leaf(usize),
    Level(usize),
}

/// A [`Child`] as a plan stores it.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub struct PackedChild(i32);

impl Child {
    pub const fn pack(self) -> PackedChild {
        PackedChild(match self {
            Self::Pruned => 0,
            Self::Leaf(leaf) => 1 + leaf as i32,
            Self::Level(level) => -1 - level as i32,
        })
    }
}

impl PackedChild {
    pub fn get(self) -> Child {
        match self.0 {
            0 => Child::Pruned,
            1.. => Child::Leaf(self.0 as usize - 1),
            _ => Child::Level((-1 - self.0) as usize),
        }
    }
}

/// A level, as one order sees it.
pub struct OrderedLevel<'a> {
    pub children: &'a [PackedChild],
    /// Whether the rows of its partitions follow one another in that order.
    pub is_ordered: bool,
    /// The partitions of which that is not true all the same: the default one, and the one for nulls.
    pub exceptions: [Option<usize>; 2],
}

/// Whether there is one level, whose leaves make one stream.
pub fn is_plainly_one(levels: &[OrderedLevel]) -> bool {
    let [only] = levels else { return false };
    let mut exceptions = only.exceptions.into_iter().flatten();
    only.is_ordered && exceptions.all(|index| only.children[index].get() == Child::Pruned)
}

/// Sets each leaf's stream, and returns how many streams there are.
pub fn assign(levels: &[OrderedLevel], streams: &mut [u32]) -> u32 {
    assign_level(&levels[0], 0, levels, streams)
}

/// The same below one level, whose streams begin with `first`.
fn assign_level(
    level: &OrderedLevel,
    first: u32,
    levels: &[OrderedLevel],
    streams: &mut [u32],
) -> u32 {
    let mut assign = |child: PackedChild, first: u32| match child.get() {
        Child::Pruned => 0,
        Child::Leaf(leaf) => {
            streams[leaf] = first;
            1
        }
        Child::Level(level) => assign_level(&levels[level], first, levels, streams),
    };
    if !level.is_ordered {
        return level.children.iter().fold(0, |count, &child| count + assign(child, first + count));
    }
    // Any stream of one partition may go on with any stream of the next.
    let ordered =
        level.children.iter().enumerate().filter(|it| !level.exceptions.contains(&Some(it.0)));
    let count = ordered.map(|(_, &child)| assign(child, first)).max().unwrap_or(0);
    let exceptions = level.exceptions.into_iter().flatten();
    exceptions.fold(count, |count, index| count + assign(level.children[index], first + count))
}

#[test]
fn hash_partitions_under_a_range_are_chained_and_its_default_is_not() {
    use Child::{Leaf, Level, Pruned};
    let top = [Level(1), Pruned, Level(2), Leaf(5)].map(Child::pack);
    let (first, second) =
        ([Leaf(0), Leaf(1)].map(Child::pack), [2, 3, 4].map(|it| Leaf(it).pack()));
    let hashed = |children| OrderedLevel { children, is_ordered: false, exceptions: [None; 2] };
    let range = OrderedLevel { children: &top, is_ordered: true, exceptions: [Some(3), None] };
    let mut streams = [9; 6];
    assert_eq!(assign(&[range, hashed(&first[..]), hashed(&second[..])], &mut streams), 4);
    assert_eq!(streams, [0, 1, 0, 1, 2, 3]);
}
