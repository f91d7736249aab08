//! Writers, readers and whoever measures. An index here has no locks, so only the table's own fences order it.

use loom::sync::Arc;
use loom::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use loom::sync::atomic::{AtomicBool, AtomicU64};
use loom::thread;
use pg_amapi_table::ranges::{File, Measurement, Range, Ranges, Slot};

const FILE: File = File { space: 1, database: 1, number: 1 };
const OTHER: File = File { number: 2, ..FILE };
/// The key that the index always has.
const OLD: u64 = 50;
/// The one that a writer adds.
const NEW: u64 = 90;
/// The other file's only key.
const FOREIGN: u64 = 10;

struct World<const N: usize> {
    slots: [Slot; N],
    greatest: AtomicU64,
    committed: AtomicBool,
}

impl<const N: usize> World<N> {
    fn ranges(&self) -> Ranges<'_, N> {
        Ranges(&self.slots)
    }

    fn write(&self) {
        self.greatest.store(NEW, Relaxed);
        self.ranges().inserted(FILE, || Some(NEW));
        self.committed.store(true, Release);
    }

    /// Takes a snapshot, and checks that `range` then covers all that this sees.
    fn check(&self, range: impl FnOnce() -> Option<Range>) {
        let greatest = if self.committed.load(Acquire) { NEW } else { OLD };
        let range = range().unwrap_or(Range::ALL);
        assert!(range.least <= OLD && greatest <= range.greatest, "{range:?} lacks {greatest}");
    }

    fn read(&self) {
        self.check(|| self.ranges().ask(FILE, || 0));
    }

    fn measure(&self) {
        let measure = || Range { least: OLD, greatest: self.greatest.load(Relaxed) };
        self.check(|| self.ranges().measure(FILE, || found(measure())).ok());
    }

    fn reuse(&self) {
        self.ranges().forget(FILE);
        let only = Range { least: FOREIGN, greatest: FOREIGN };
        let range = self.ranges().measure(OTHER, || found(only)).unwrap_or(Range::ALL);
        assert!(range.least <= FOREIGN && FOREIGN <= range.greatest, "{range:?}");
    }
}

type Step<const N: usize> = fn(&World<N>);

/// Runs each of `steps` in a thread after `before`, and then reads. Larger models get fewer preemptions.
fn race<const N: usize>(before: Step<N>, steps: &'static [Step<N>]) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(if steps.len() > 2 || N > 1 { 2 } else { 4 });
    model.check(move || {
        let world = Arc::new(World {
            slots: std::array::from_fn(|_| Slot::default()),
            greatest: AtomicU64::new(OLD),
            committed: AtomicBool::new(false),
        });
        before(&world);
        let spawn = |&step: &Step<N>| {
            let world = world.clone();
            thread::spawn(move || step(&world))
        };
        let threads: Vec<_> = steps[1..].iter().map(spawn).collect();
        steps[0](&world);
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        world.read();
    });
}

#[test]
fn a_writer_sees_the_first_announcement_or_is_measured() {
    race::<1>(|_| (), &[World::write, World::measure]);
}

#[test]
fn the_same_when_a_range_is_measured_again() {
    race::<1>(World::measure, &[World::write, World::measure]);
}

#[test]
fn a_reader_never_sees_a_range_that_is_being_measured() {
    race::<1>(|_| (), &[World::read, World::measure]);
    race::<1>(World::measure, &[World::read, World::measure]);
}

#[test]
fn a_reader_finds_what_was_committed_while_another_measured() {
    race::<1>(World::measure, &[World::read, World::write, World::measure]);
}

#[test]
fn whoever_is_overtaken_while_measuring_does_no_harm() {
    race::<1>(World::measure, &[World::measure, World::measure]);
}

#[test]
fn a_file_that_gets_two_slots_is_right_in_both() {
    let write_and_read = |world: &World<2>| {
        world.measure();
        world.write();
        world.read();
    };
    race::<2>(|_| (), [write_and_read, World::measure].to_vec().leak());
}

#[test]
fn a_slot_that_changes_hands_is_never_read_as_the_old_files() {
    race::<1>(World::measure, &[World::read, World::reuse]);
    race::<1>(World::measure, &[World::write, World::reuse]);
}

#[test]
fn a_replayed_entry_is_covered_too() {
    let replay = |world: &World<1>| {
        world.greatest.store(NEW, Relaxed);
        world.ranges().inserted_any(FILE);
        world.committed.store(true, Release);
    };
    race::<1>(World::measure, [replay, World::measure].to_vec().leak());
}

#[test]
fn a_bookmark_gives_the_files_range_as_it_is_after_the_snapshot_or_none() {
    fn read(world: &World<1>) {
        let bookmark = world.ranges().bookmark(FILE);
        world.check(|| bookmark?.range());
    }
    race::<1>(World::measure, &[read, World::write]);
    race::<1>(World::measure, &[read, World::reuse]);
    race::<1>(World::measure, &[read, World::write, World::measure]);
}

fn found(range: Range) -> Option<Measurement> {
    Some(Measurement { range, height: 0 })
}
