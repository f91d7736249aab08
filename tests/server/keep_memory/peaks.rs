//! A query that is repeated peaks where it does on stock.

use bench::costs::peaks::{Peak, measure};

use super::clock::{Clock, PACE};
use crate::harness::Build;

fn is_near_stock(peak: &Peak) -> bool {
    [peak.resident_kb, peak.committed_kb]
        .into_iter()
        .all(|[stock, ours @ ..]| stock > 5000 && ours.iter().all(|&it| it <= stock + stock / 20))
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn a_repeated_query_peaks_within_5_percent_of_stock() {
    let [stock, patched] = Build::BOTH.map(Build::prefix);
    let clock = Clock::new();
    let peaks = measure(&stock, &patched, |it| clock.give_to(it), || clock.advance(PACE)).unwrap();
    assert!(peaks.iter().all(is_near_stock), "{peaks:#?}");
}
