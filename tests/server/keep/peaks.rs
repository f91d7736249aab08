//! A query that is repeated peaks where it does on stock.

use crate::harness::Build;

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn a_repeated_query_peaks_within_5_percent_of_stock() {
    let [stock, patched] = Build::BOTH.map(Build::prefix);
    let peaks = bench::costs::peaks::measure(&stock, &patched).unwrap();
    for [stock, ours @ ..] in peaks.iter().flat_map(|it| [it.resident_kb, it.committed_kb]) {
        assert!(stock > 5000 && ours.iter().all(|&it| it <= stock + stock / 20), "{peaks:#?}");
    }
}
