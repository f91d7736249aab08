//! Binaries that nobody here built.

use crate::harness::{Build, given};
use crate::lazy_scans::{alike, answers};

#[test]
#[ignore = "needs conda-forge's packages; the part `conda` runs it"]
fn pgvector_gives_stocks_answers() {
    let conda = given("TEST_CONDA_18");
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
            db.expect("select indam_home('near')", "own");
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
fn pgvector_on_partitions_gives_stocks_answers() {
    let conda = given("TEST_CONDA_18");
    let paths = [
        format!("extension_control_path=$system:{}", conda.join("share").display()),
        "enable_sort=off".into(),
    ];
    let results = alike(&paths.each_ref().map(String::as_str), |server, db| {
        std::fs::copy(conda.join("lib/vector.so"), server.dir().join("vector.so")).unwrap();
        db.run(
            "create extension vector; set hnsw.ef_search = 1000; alter table t add v vector(3);
             update t set v = array[sin(k), cos(k * 3), sin(k * 7)];
             create index on t using hnsw (v vector_l2_ops); create index on t (v); analyze t",
        );
        let near = "select k from t order by v <-> '[0.3, 0.2, 0.1]' limit 20";
        assert_eq!(db.ask(&format!("explain {near}")).matches("Order By").count(), 20);
        let same = "select k, v from t where v = (select v from t where a = 1500)";
        answers(db, &[near, same, "select v <-> '[0, 0, 0]' from t where a in (250, 1500)"])
    });
    assert_eq!(results.iter().map(|rows| rows.lines().count()).collect::<Vec<_>>(), [20, 1, 2]);
}
