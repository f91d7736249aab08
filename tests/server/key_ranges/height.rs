//! The planner learns that a tree has grown when it would on stock: at the backend's next search of it.

use testbed::cluster::Cluster;

use super::{TABLE, skipping, start, synchronous_standby};
use crate::harness::{Build, Session};

/// `t1` keeps its range, in an index that is one page.
const SHRINK: &str = "truncate t1; insert into t values (1, 10001), (1, 11000)";
const GROW: &str = "insert into t select 1, 10001 + i % 1000 from generate_series(1, 3000) i";
const LOOKUP: &str = "select k from t where id = 5";

/// The plan's first cost is that of the descent. Gives that before a search and after it, in two sessions.
fn descents(writer: &mut Session, readers: &Cluster) -> Vec<String> {
    writer.run(SHRINK);
    let mut sessions = [(); 2].map(|()| Session::new(readers));
    sessions.iter_mut().for_each(|db| {
        db.run(&format!("set enable_seqscan = off; set enable_bitmapscan = off; {LOOKUP}"))
    });
    writer.run(GROW);
    let descent = |db: &mut Session| {
        let plan = db.ask("explain select k from t1 where id = 10001");
        plan.split_once("..").unwrap().0.to_owned()
    };
    let around_a_search = |db: &mut Session| {
        let before = descent(db);
        db.run(LOOKUP);
        [before, descent(db)]
    };
    sessions.iter_mut().flat_map(around_a_search).collect()
}

#[test]
fn a_search_is_not_skipped_while_the_backend_has_an_old_height() {
    let stock = Build::Stock.start();
    stock.session().run(TABLE);
    let expected = descents(&mut stock.session(), &stock);
    assert_ne!(expected[0], expected[1]);

    let (primary, mut db) = start();
    assert_eq!(descents(&mut db, &primary), expected);
    db.run(LOOKUP);
    assert_eq!(skipping(&mut db, LOOKUP), ("0".into(), 3));
    let standby = synchronous_standby(&primary);
    assert_eq!(descents(&mut primary.session(), &standby), expected);
}
