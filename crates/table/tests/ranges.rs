//! The table of key ranges, in one thread.

use std::cell::Cell;
use std::collections::HashMap;

use pg_amapi_table::ranges::{File, Measurement, NoRoom, PATIENCE, Range, Ranges, Slot};

const FILE: File = file(16384);
const RANGE: Range = Range { least: 10, greatest: 20 };

const fn file(number: u32) -> File {
    File { space: 1663, database: 5, number }
}

fn slots<const N: usize>() -> Box<[Slot; N]> {
    let slots: Box<[Slot]> = (0..N).map(|_| Slot::default()).collect();
    slots.try_into().ok().unwrap()
}

/// As a search does.
fn learn<const N: usize>(
    ranges: Ranges<N>,
    file: File,
    measure: impl FnOnce() -> Range,
) -> Result<Range, NoRoom> {
    let measure = || Some(Measurement { range: measure(), height: 0 });
    ranges.ask(file, || 0).map_or_else(|| ranges.measure(file, measure), Ok)
}

fn only(key: u64) -> Range {
    Range { least: key, greatest: key }
}

#[test]
fn a_key_outside_opens_only_its_side() {
    let slots = slots::<64>();
    let ranges = Ranges(&slots);
    learn(ranges, FILE, || RANGE).unwrap();
    for (key, expected) in [
        (Some(10), RANGE),
        (Some(20), RANGE),
        (None, RANGE),
        (Some(21), Range { least: 10, ..Range::ALL }),
        (Some(9), Range::ALL),
    ] {
        ranges.inserted(FILE, || key);
        assert_eq!(ranges.get(FILE), Some(expected));
    }
}

#[test]
fn only_an_open_or_due_range_is_measured_again() {
    let (slots, measured) = (slots::<64>(), Cell::new(0));
    let ranges = Ranges(&slots);
    let ask = |times| {
        for _ in 0..times {
            let measure = || (measured.set(measured.get() + 1), RANGE).1;
            learn(ranges, FILE, measure).unwrap();
        }
        measured.get()
    };
    assert_eq!(ask(10 * PATIENCE), 1);
    ranges.inserted(FILE, || Some(21));
    assert_eq!([ask(PATIENCE), ask(1), ask(10 * PATIENCE)], [1, 2, 2]);
    ranges.make_due(FILE);
    assert_eq!(ask(2), 3);
}

#[test]
fn a_measurement_that_fails_leaves_nothing_known_and_is_made_again() {
    let slots = slots::<64>();
    let ranges = Ranges(&slots);
    std::panic::catch_unwind(|| learn(ranges, FILE, || panic!("cancelled"))).unwrap_err();
    let answers: Vec<_> = (0..=PATIENCE).map(|_| learn(ranges, FILE, || RANGE).unwrap()).collect();
    assert_eq!(answers, [vec![Range::ALL; PATIENCE as usize], vec![RANGE]].concat());
}

#[test]
fn two_thirds_of_the_slots_find_room_however_files_are_numbered() {
    let random = &mut fastrand::Rng::with_seed(1);
    let scattered =
        (0..30_000).map(|_| File { database: random.u32(..9), ..file(random.u32(1..)) });
    let copies = (0..30_000).map(|n| File { database: 16384 + n / 100, ..file(20_000 + n % 100) });
    let regular = (1..=64).map(|step| (0..30_000).map(|n| file(16384 + n * step)).collect());
    for files in regular.chain([scattered.collect::<Vec<_>>(), copies.collect()]) {
        let slots = slots::<45_000>();
        let refused = files.iter().filter(|&&file| learn(Ranges(&slots), file, || RANGE).is_err());
        assert_eq!(refused.count(), 0, "{:?}", &files[..2]);
    }
}

#[test]
fn random_steps_agree_with_a_map_also_when_the_table_is_full() {
    let (slots, random) = (slots::<40>(), &mut fastrand::Rng::with_seed(1));
    let (ranges, mut model, mut refused) = (Ranges(&slots), HashMap::new(), 0);
    for _ in 0..100_000 {
        let name @ (space, database, number) =
            (random.u32(..2), random.u32(..3), random.u32(1..20));
        let file = File { space, database, number };
        match random.u8(..) {
            0 => {
                ranges.forget_database(database);
                model.retain(|&(_, its_database, _), _| its_database != database);
            }
            1..80 => {
                ranges.forget(file);
                model.remove(&name);
            }
            _ => {
                let measured = only(random.u64(1..1000));
                match learn(ranges, file, || measured) {
                    Ok(range) => assert_eq!(range, *model.entry(name).or_insert(measured)),
                    Err(NoRoom) => refused += 1,
                }
            }
        }
        assert_eq!(ranges.get(file), model.get(&name).copied());
    }
    assert!(refused > 1000 && model.len() > 20, "{refused} {}", model.len());
}

#[test]
fn an_index_that_could_not_be_read_is_not_due_until_it_is_made_so() {
    let slots = [(); 8].map(|()| Slot::default());
    let ranges = Ranges(&slots);
    assert_eq!(ranges.measure(FILE, || None), Ok(Range::ALL));
    assert!((0..3 * PATIENCE).all(|_| ranges.ask(FILE, || 0) == Some(Range::ALL)));
    ranges.make_due(FILE);
    assert_eq!(learn(ranges, FILE, || RANGE), Ok(RANGE));
}

#[test]
fn a_range_rules_nothing_out_for_one_who_knows_a_lower_tree() {
    let slots = [(); 8].map(|()| Slot::default());
    let ranges = Ranges(&slots);
    ranges.measure(FILE, || Some(Measurement { range: RANGE, height: 2 })).unwrap();
    let answers = [1, 2, 3].map(|height| ranges.ask(FILE, || height));
    assert_eq!(answers, [Range::ALL, RANGE, RANGE].map(Some));
}
