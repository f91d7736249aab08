//! Hit, miss and refill, with PostgreSQL's six access methods and with a thousand.

use std::hint::black_box;

use criterion::{BenchmarkId, Criterion, Throughput};
use pg_amapi_table::Table;

const BUILT_IN: [u32; 6] = [403, 405, 783, 2742, 3580, 4000];

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let mut group = criterion.benchmark_group("table");
    for count in [6, 1_000] {
        let oids: Vec<_> = BUILT_IN.into_iter().chain((16_384..).step_by(3)).take(count).collect();
        let table = Table::new();
        let refill = || {
            table.invalidate();
            oids.iter()
                .all(|&oid| table.get(oid).is_none() && table.insert(table.epoch(), oid, oid))
        };
        let found = |offset| {
            oids.iter().filter(|&oid| table.get(black_box(oid + offset)).is_some()).count()
        };
        assert!(refill() && found(0) == count && found(1) == 0);

        group.throughput(Throughput::Elements(count as u64));
        group.bench_function(BenchmarkId::new("hit", count), |b| b.iter(|| found(0)));
        group.bench_function(BenchmarkId::new("miss", count), |b| b.iter(|| found(1)));
        group.bench_function(BenchmarkId::new("refill", count), |b| b.iter(refill));
    }
    group.finish();
    criterion.final_summary();
}
