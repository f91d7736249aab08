//! The module gives `pg_amapi.keep_memory` to a stock server that preloads it.

use bench::workload::{REFERENCE_QUERY, Workload};
use testbed::cluster::Cluster;

use super::release::{assert_timeouts_and_cancels_work, grow};
use crate::harness::{Session, preload, stock_with_module, within};

pub fn assert_keeps_and_releases(cluster: &Cluster) {
    Workload::Reference { partitions: 100 }.load(cluster).unwrap();
    let [mut idle, mut busy_in_transaction] = [(); 2].map(|()| Session::new(cluster));
    assert!(idle.steady_faults(REFERENCE_QUERY, 200) <= 2.0);
    idle.run("create extension pg_amapi");
    busy_in_transaction.run("begin");
    [&mut idle, &mut busy_in_transaction].into_iter().for_each(grow);
    within(15, || {
        busy_in_transaction.run("select 1");
        idle.private_kb() < 8_000 && busy_in_transaction.private_kb() < 8_000
    });
    idle.expect("select active, released_bytes > 40e6 from pg_amapi_memory", "t|t");
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn memory_is_kept_and_released() {
    assert_keeps_and_releases(&stock_with_module(preload));
}

#[test]
fn timeouts_and_cancels_work() {
    assert_timeouts_and_cancels_work(&stock_with_module(preload));
}
