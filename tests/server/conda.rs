//! Binaries that nobody here built.

use testbed::cluster::Cluster;

use crate::harness::{Build, given};

#[test]
#[ignore = "needs conda-forge's packages; the part `conda` runs it"]
fn pgvector_gives_stocks_answers() {
    let conda = given("TEST_CONDA");
    let [stock, patched] = Build::BOTH.map(|build| {
        let server = build.start_with(|it| {
            std::fs::copy(conda.join("lib/vector.so"), it.dir().join("vector.so")).unwrap();
            it.settings.push(format!("extension_control_path=$system:{}", conda.join("share").display()));
        });
        let db = &mut server.session();
        // Both kinds of index are built at random, so search widely enough to be exact.
        db.run(
            "create extension vector; set enable_seqscan = off; set hnsw.ef_search = 1000; set ivfflat.probes = 10;
             create table t as select i, array[sin(i), cos(i * 3), sin(i * 7)]::vector(3) v from generate_series(1, 1000) i",
        );
        ["hnsw (v vector_l2_ops)", "ivfflat (v vector_l2_ops) with (lists = 10)"].map(|index| {
            db.run(&format!("drop index if exists near; create index near on t using {index}"));
            db.expect("select indam_home('near')", server.pick("index", "shared"));
            let query = "select i from t order by v <-> '[0.3, 0.2, 0.1]' limit 20";
            assert!(db.ask(&format!("explain {query}")).contains("Index Scan using near"));
            db.ask(query)
        })
    });
    assert!(stock.iter().all(|answer| answer.lines().count() == 20), "{stock:?}");
    assert_eq!(stock, patched);
}

#[test]
#[ignore = "needs conda-forge's packages; the part `conda` runs it"]
fn the_module_keeps_memory_in_a_packaged_server() {
    let mut cluster = Cluster::new(&given("TEST_CONDA")).unwrap();
    testbed::module::preload(&mut cluster).unwrap();
    cluster.start().unwrap();
    crate::keep::release::assert_keeps_and_releases(&cluster);
}
