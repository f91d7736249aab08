//! What docs/settings.md promises of `pg_amapi.keep_memory`, to the millisecond.

use super::fake::{FakeBackend, MB};
use super::{PINS, Process, RELEASED_BYTES, RELEASES, STEP, Streak, TOO_SMALL, TOTAL_REACHED};

const DEFAULT: usize = 128 * MB;
const LARGEST: usize = 2047 * MB;
/// The milliseconds within which memory goes back.
const PROMISED: u64 = 8000;

/// A backend that has been repeating a query, ten times a second, and has just ended one.
fn keeping(setting: usize, size: usize, queries: usize) -> FakeBackend {
    let mut backend = FakeBackend::new(setting);
    backend.repeat(queries, size, 100);
    assert_eq!((backend.query(size), backend.resident()), (0, size / MB));
    backend
}

#[test]
fn a_streak_is_three_in_quick_succession() {
    let mut streak = Streak::NONE;
    let notes = [(5, 9000), (7, 9500), (6, 10_500), (9, 10_501), (9, 11_502), (9, 11_503)];
    assert_eq!(notes.map(|(value, time)| streak.note(value, time)), [0, 0, 5, 6, 0, 0]);
}

#[test]
fn memory_is_kept_from_the_fourth_query_on_for_as_long_as_they_come_within_a_second() {
    for pause in [1, 100, 999, 1000] {
        let mut backend = FakeBackend::new(DEFAULT);
        assert_eq!(backend.repeat(5, 2 * MB, pause), [2, 2, 2, 2, 0], "{pause}");
        let minute = backend.repeat(60_000 / pause as usize, 2 * MB, pause);
        assert_eq!(minute.iter().max(), Some(&0), "{pause}");
        assert_eq!([&PINS, &RELEASES].map(|it| backend.counted(it)), [1, 0], "{pause}");
    }
}

#[test]
fn slower_queries_are_left_as_on_stock() {
    let mut backend = FakeBackend::new(DEFAULT);
    assert_eq!(backend.repeat(50, 40 * MB, 1001), [40; 50]);
    assert_eq!((backend.resident(), backend.counted(&PINS), backend.wakeups), (0, 0, 0));
}

#[test]
fn an_idle_backend_gives_it_back_within_8_s_and_is_then_not_woken() {
    // The last query may come at any point of a lease.
    for queries in 4..70 {
        let mut backend = keeping(DEFAULT, 8 * MB, queries);
        backend.wait(PROMISED);
        assert_eq!((backend.resident(), backend.process.kept()), (0, 0), "{queries}");
        let wakeups = backend.wakeups;
        backend.wait(3_600_000);
        assert_eq!((backend.wakeups, backend.counted(&RELEASES)), (wakeups, 1));
    }
}

#[test]
fn the_most_that_can_be_kept_goes_back_within_8_s_in_small_steps() {
    let size = 1900 * MB;
    let mut backend = keeping(LARGEST, size, 4);
    backend.process.discards.borrow_mut().clear();
    backend.wait(PROMISED);
    assert_eq!(backend.resident(), 0);
    assert_eq!(backend.counted(&RELEASED_BYTES).div_ceil(MB as u64), 1900);
    assert_eq!(backend.process.discards.borrow().iter().max(), Some(&STEP));
    assert!(backend.wakeups as usize >= size / STEP);
}

#[test]
fn a_backend_that_goes_on_with_less_than_half_gives_it_back_within_8_s() {
    for (size, pause) in [(0, 1), (0, 1000), (MB, 10), (19 * MB, 100), (40 * MB, 2000)] {
        for queries in (4..70).step_by(7) {
            let mut backend = keeping(DEFAULT, 40 * MB, queries);
            backend.wait(pause);
            backend.repeat((PROMISED / pause) as usize - 1, size, pause);
            let kept = size.min(19 * MB) * usize::from(pause <= 1000);
            assert!(backend.resident() <= kept / MB, "{size} every {pause} ms after {queries}");
            assert_eq!(backend.counted(&RELEASES), 1, "{size} every {pause} ms after {queries}");
        }
    }
}

#[test]
fn a_backend_that_goes_on_with_more_than_half_keeps_it() {
    let mut backend = keeping(DEFAULT, 40 * MB, 4);
    assert_eq!(backend.repeat(200, 21 * MB, 100), [0; 200]);
    assert_eq!(backend.resident(), 40);
}

#[test]
fn small_queries_between_the_large_ones_do_not_end_the_lease() {
    let mut backend = keeping(DEFAULT, 40 * MB, 4);
    for _ in 0..50 {
        backend.repeat(40, 0, 10);
        assert_eq!(backend.query(40 * MB), 0);
    }
}

#[test]
fn a_query_that_grows_has_the_pin_raised() {
    let mut backend = keeping(DEFAULT, 8 * MB, 4);
    assert_eq!(backend.repeat(6, 24 * MB, 100), [16, 16, 16, 24, 0, 0]);
    assert_eq!(backend.counted(&PINS), 2);
}

#[test]
fn past_the_setting_only_the_rest_is_faulted_in() {
    let mut backend = FakeBackend::new(32 * MB);
    assert_eq!(backend.repeat(100, 40 * MB, 100)[4..], [9; 96]);
    assert_eq!(backend.resident(), 31);
    assert!(backend.counted(&TOO_SMALL) > 0);
}

#[test]
fn a_lower_setting_gives_it_back_at_once() {
    for setting in [0, 64 * MB] {
        let mut backend = keeping(DEFAULT, 100 * MB, 4);
        backend.setting = setting;
        backend.wait(0);
        assert_eq!((backend.resident(), backend.wakeups), (0, 0));
    }
}

#[test]
fn what_others_free_below_the_pin_counts_against_the_setting() {
    let mut backend = FakeBackend::new(16 * MB);
    let (cursor, _) = backend.take(100 * MB);
    assert_eq!(backend.repeat(5, 2 * MB, 100), [2, 2, 2, 2, 0]);
    backend.free(cursor);
    backend.wait(0);
    assert_eq!(backend.resident(), 0);
}

#[test]
fn a_long_lived_block_among_the_kept_memory_does_not_hold_it() {
    let mut backend = keeping(DEFAULT, 40 * MB, 4);
    let (mut blocks, _) = backend.take(39 * MB);
    let _lasting = blocks.pop();
    backend.free(blocks);
    backend.wait(PROMISED);
    assert_eq!(backend.resident(), 0);
}

#[test]
fn what_stock_would_keep_by_now_is_not_given_back() {
    let mut backend = keeping(DEFAULT, 8 * MB, 4);
    backend.process.heap.borrow_mut().threshold = 20 * MB;
    backend.wait(PROMISED);
    assert_eq!((backend.process.kept(), backend.counted(&RELEASED_BYTES)), (0, 0));
    assert_eq!(backend.query(8 * MB), 0);
}

#[test]
fn the_servers_total_is_a_limit_and_is_followed_down_within_8_s() {
    let mut backend = FakeBackend::new(DEFAULT);
    backend.process.share.set(30 * MB);
    assert_eq!(backend.repeat(100, 40 * MB, 100).last(), Some(&10));
    assert!(backend.counted(&TOTAL_REACHED) > 0 && backend.counted(&TOO_SMALL) == 0);
    for share in [10, 0] {
        backend.process.share.set(share * MB);
        backend.repeat(PROMISED as usize / 100, 40 * MB, 100);
        assert_eq!(backend.resident(), share);
    }
}

#[test]
fn a_new_limit_on_the_process_is_heeded_within_a_second() {
    let mut backend = keeping(DEFAULT, 40 * MB, 4);
    backend.process.allowance.set(0);
    backend.repeat(11, 40 * MB, 100);
    assert_eq!(backend.resident(), 0);
}
