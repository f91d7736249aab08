//! The table, from one thread and from several.
#![cfg(not(loom))]

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use pg_amapi_table::Table;

#[test]
fn an_entry_lasts_until_invalidation() {
    let table = Table::new();
    for key in [0, 403, u32::MAX] {
        assert_eq!(table.get(key), None);
        assert!(table.insert(table.epoch(), key, !key));
        assert_eq!(table.get(key), Some(!key));
    }
    table.invalidate();
    assert_eq!(table.get(403), None);
}

#[test]
fn a_fill_that_an_invalidation_overtook_is_dropped() {
    let table = Table::new();
    let epoch = table.epoch();
    table.invalidate();
    assert!(!table.insert(epoch, 1, 1));
    assert_eq!(table.get(1), None);
}

#[test]
fn growth_keeps_every_entry() {
    let table = Table::new();
    let keys = (0..50_000).map(|n| n << 12);
    assert!(keys.clone().all(|key| table.insert(table.epoch(), key, key + 1)));
    assert!(
        keys.clone().all(|key| table.get(key) == Some(key + 1) && table.get(key + 1).is_none())
    );
}

#[test]
fn random_operations_match_a_map() {
    for seed in 0..200 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (table, mut model) = (Table::new(), BTreeMap::new());
        let keys: Vec<_> = (0..rng.usize(1..300)).map(|_| rng.u32(..)).collect();
        for _ in 0..2_000 {
            let key = keys[rng.usize(..keys.len())];
            match rng.u32(..500) {
                0 => {
                    table.invalidate();
                    model.clear();
                }
                value @ 1..200 => {
                    assert!(table.insert(table.epoch(), key, value), "seed {seed}");
                    model.insert(key, value);
                }
                _ => assert_eq!(table.get(key), model.get(&key).copied(), "seed {seed}"),
            }
        }
    }
}

/// A value is its key plus the version of the source that it was read from.
#[test]
fn threads_never_see_a_stale_or_foreign_value() {
    let table = Table::new();
    let (version, announced, hits) = (AtomicU32::new(0), AtomicU32::new(0), AtomicU32::new(0));
    std::thread::scope(|scope| {
        for seed in 0..4 {
            let (table, version, announced, hits) = (&table, &version, &announced, &hits);
            scope.spawn(move || {
                let mut rng = fastrand::Rng::with_seed(seed);
                for step in 0..300_000 {
                    if seed == 0 && step % 500 == 0 {
                        let new = version.fetch_add(1, SeqCst) + 1;
                        table.invalidate();
                        announced.store(new, SeqCst);
                    }
                    let key = rng.u32(..200) << 16;
                    let oldest = announced.load(SeqCst);
                    if let Some(value) = table.get(key) {
                        assert_eq!(value & !0xFFFF, key);
                        assert!(value & 0xFFFF >= oldest);
                        hits.fetch_add(1, SeqCst);
                    } else {
                        table.insert(table.epoch(), key, key + version.load(SeqCst));
                    }
                }
            });
        }
    });
    assert!(hits.into_inner() > 10_000);
}
