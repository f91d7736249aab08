//! A query that is repeated peaks where it does on stock.

use bench::costs::peaks::{Peak, measure};

use super::PACE;
use crate::harness::{Build, within};

fn is_near_stock(peak: &Peak) -> bool {
    [peak.resident_kb, peak.committed_kb]
        .into_iter()
        .all(|[stock, ours @ ..]| stock > 5000 && ours.iter().all(|&it| it <= stock + stock / 20))
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn a_repeated_query_peaks_within_5_percent_of_stock() {
    let [stock, patched] = Build::BOTH.map(Build::prefix);
    // At a slower pace the memory goes back, which takes address space for a moment.
    within(900, || {
        let mut peaks = measure(&stock, &patched).unwrap();
        peaks.retain(|it| !is_near_stock(it));
        assert!(peaks.iter().all(|it| it.longest_ms >= PACE.as_millis()), "{peaks:#?}");
        peaks.is_empty()
    });
}
