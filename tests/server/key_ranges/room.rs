//! More indexes than the table has room for.

use super::start;
use crate::harness::Session;

const INDEXES: u64 = 2500;
const LOOKUP: &str = "do $$ declare rows int; begin for c in 1..25 loop
    execute format('select count(*) from p where c%s = 1', c) into rows; assert rows = 1; end loop; end $$";

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "takes too long")]
fn there_is_room_for_30_000_and_the_rest_are_searched_until_some_are_dropped() {
    let (server, mut db) = start();
    db.expect(
        "select size from pg_shmem_allocations where name = 'pg_amapi key ranges'",
        "1800000",
    );
    db.run(
        "do $$ begin
            execute format('create table p (k int, %s) partition by list (k)',
                (select string_agg('c' || c || ' int default 1', ', ') from generate_series(1, 25) c));
            for k in 1..100 loop execute format('create table p%s partition of p for values in (%1$s)', k); end loop;
         end $$",
    );
    (1..=25).for_each(|column| db.run(&format!("create index on p (c{column})")));
    db.run("insert into p values (50)");
    let counters = ["key_ranges.skipped", "key_ranges.searched", "key_ranges.no_room"];
    let look_in = |copy: u64| {
        let mut db = Session::in_database(&server, &format!("copy{copy}"));
        let [skipped, searched, no_room] = db.counted(counters, LOOKUP);
        assert_eq!(skipped + searched + no_room, INDEXES);
        no_room
    };
    let refused: Vec<_> = (0..19)
        .map(|copy| {
            db.run(&format!("create database copy{copy} template postgres strategy file_copy"));
            look_in(copy)
        })
        .collect();
    assert!(refused[..12] == [0; 12] && refused[18] > 0, "{refused:?}");
    (0..6).for_each(|copy| db.run(&format!("drop database copy{copy} with (force)")));
    assert!(look_in(18) < refused[18] / 100 + 1);
}
