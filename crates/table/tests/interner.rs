//! The interner.
#![cfg(not(loom))]

use std::hash::{Hash, Hasher};
use std::ptr;

use pg_amapi_table::Interner;

fn leak<T: Copy>(value: &T) -> Option<&'static T> {
    Some(Box::leak(Box::new(*value)))
}

#[test]
fn equal_values_share_one_copy_across_owners() {
    let interner = Interner::new(1);
    let first = interner.intern(1, &7, leak).unwrap();
    assert!(ptr::eq(first, interner.intern(2, &7, |_| unreachable!()).unwrap()));
    assert_eq!((interner.leaked_for(1), interner.leaked_for(2)), (1, 0));
}

#[test]
fn the_cap_stops_only_new_values_of_that_owner() {
    let interner = Interner::new(3);
    let shared = (0..10).filter_map(|value| interner.intern(1, &value, leak));
    assert_eq!(shared.collect::<Vec<_>>(), [&0, &1, &2]);
    assert_eq!(interner.intern(1, &2, leak), Some(&2));
    assert_eq!(interner.intern(2, &9, leak), Some(&9));
}

#[test]
fn a_failed_leak_is_not_remembered() {
    let interner = Interner::new(1);
    assert_eq!(interner.intern(1, &7, |_| None), None);
    assert_eq!(interner.intern(1, &7, leak), Some(&7));
}

#[test]
fn values_with_one_hash_stay_apart() {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    struct Colliding(u32);
    impl Hash for Colliding {
        fn hash<H: Hasher>(&self, _: &mut H) {}
    }
    let interner = Interner::new(100);
    for n in (0..100).chain(0..100) {
        assert_eq!(interner.intern(1, &Colliding(n), leak), Some(&Colliding(n)));
    }
    assert_eq!(interner.leaked_for(1), 100);
}
