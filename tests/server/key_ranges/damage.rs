//! A damaged page that only measuring reads fails no query.

use std::fs::File;
use std::os::unix::fs::FileExt;

use super::{range_of, skipping, start};
use crate::harness::Session;

#[test]
fn an_index_with_a_damaged_leaf_is_left_alone_until_it_is_vacuumed_or_rebuilt() {
    let (mut server, mut db) = start();
    let file = db.ask("select pg_relation_filepath('t0_id_idx')");
    db.run("checkpoint");
    server.stop();
    let file = File::options().write(true).open(server.dir().join("data").join(file)).unwrap();
    file.write_all_at(b"damaged!", 8192 + 4000).unwrap();
    server.start().unwrap();

    let db = &mut server.session();
    let unreadable = |db: &mut Session| {
        let lookups = "select k from t where id = 20500;".repeat(250);
        db.counted(["key_ranges.unreadable"], &lookups)
    };
    assert_eq!(unreadable(db), [1]);
    assert_eq!(skipping(db, "select k from t where id = 20500"), ("2".into(), 2));
    assert!(
        server.log().unwrap().contains("could not measure the key range of index \"t0_id_idx\"")
    );
    assert!(db.ask("select k from t where id = 5").starts_with("XX001"));

    // It is tried again by the planner, and then by a scan while its transaction commits.
    db.run("vacuum t0");
    db.run("set pg_amapi.prune_early = on");
    assert_eq!(unreadable(db), [1]);
    db.run(
        "reset pg_amapi.prune_early; create table log (n int); create function look() returns trigger language plpgsql
             as 'begin perform from t where id = 20500; return null; end';
         create constraint trigger look after insert on log initially deferred for each row execute function look()",
    );
    db.run("vacuum t0");
    assert_eq!(db.counted(["key_ranges.unreadable"], "insert into log values (1)"), [1]);

    db.run("reindex index t0_id_idx");
    assert_eq!((unreadable(db), &*range_of(db, "t0")), ([0], "1|1000"));
}
