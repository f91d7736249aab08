//! Random schedules of four sessions give stock's rows, errors, blockers and `pg_locks` after every step.

use fastrand::Rng;

use super::player::{Players, Step};
use super::{TABLE, reader, start, total};
use crate::harness::{Build, scale, seed};

const SESSIONS: usize = 4;
const STEPS: usize = 40;

const BOUND: [&str; 7] = [
    "select v from p where k = $1 and id >= 0",
    "select v from p where id = $1",
    "select v from p where k >= $1 and id >= 0 order by id limit 2",
    "select v from p where id = $1 for update",
    "select a.v from p a join p b using (id) where a.k = $1",
    "update p set v = v + 1 where k = $1 returning v",
    "update p set k = k + 1 where id = $1 returning v",
];

/// `#` is a partition, and `@` a session.
const QUERIES: [&str; 8] = [
    "execute one(#)",
    "execute every(#)",
    "execute change(#)",
    "select v from p#",
    "select v from p where id = #",
    "insert into p values (#, 100, 0)",
    "select by_function(#)",
    "select by_function(-#)",
];
const CONTROL: [&str; 10] = [
    "begin",
    "begin",
    "begin; savepoint s",
    "savepoint s",
    "release s",
    "rollback to s",
    "commit",
    "rollback",
    "prepare transaction '@'",
    "commit prepared '@'",
];
const COMMANDS: [&str; 18] = [
    "lock p#",
    "lock p# in share mode",
    "lock p# in exclusive mode nowait",
    "lock p",
    "truncate p#",
    "alter table p attach partition p# for values in (#)",
    "alter table p attach partition p# for values in (#)",
    "alter table p detach partition p#",
    "alter table p detach partition p# concurrently",
    "alter table p detach partition p# finalize",
    "vacuum full p#",
    "analyze p#",
    "reindex index p#_id",
    "reindex index concurrently p#_id",
    "drop index p#_id",
    "drop index concurrently p#_id",
    "create index p#_id on p# (id)",
    "create index concurrently p#_id on p# (id)",
];

/// With a negative number, it rolls its subtransaction back.
const FUNCTION: &str = "
    create function by_function(n int) returns int8 language plpgsql as $$ declare sum int8; begin
        select sum(v) into sum from p where id = abs(n);
        return sum / (n >= 0)::int;
    exception when division_by_zero then return null; end $$";

fn step(random: &mut Rng, is_waiting: bool) -> Step {
    // Few partitions are named, so that the steps meet.
    let partition = random.choice([0, 5, 6, 11]).unwrap();
    let sql = match random.u8(..10) {
        _ if is_waiting => return Step::Cancel,
        0..3 => return Step::Bind(random.usize(..BOUND.len()), partition),
        3..5 => random.choice(QUERIES),
        5..8 => random.choice(CONTROL),
        _ => random.choice(COMMANDS),
    };
    let sql = sql.unwrap().replace('#', &partition.to_string());
    Step::Sql(sql.replace('@', &random.usize(..2).to_string()))
}

#[test]
#[cfg_attr(feature = "test-valgrind", ignore = "takes too long")]
fn random_schedules_have_stocks_rows_locks_and_waits() {
    let random = &mut Rng::with_seed(seed());
    // A stopped session could not look for a deadlock. The schedule cancels it sooner or later.
    let servers = Build::BOTH.map(|build| start(build, &["deadlock_timeout=1h"]));
    servers.iter().for_each(|server| server.session().run(FUNCTION));
    let (schedules, mut waits) = (scale(40), 0);
    for _ in 0..schedules {
        let mut both = servers
            .each_ref()
            .map(|server| Players::new(server, (0..SESSIONS).map(|_| reader(server)), &BOUND));
        let mut history = Vec::new();
        let mut play = |both: &mut [Players; 2], session: usize, step: Step| {
            let [stock, patched] = both.each_mut().map(|it| (it.play(session, &step), it.locks()));
            history.push(format!("{session}: {step:?} gave {:?}", stock.0));
            assert!(
                stock == patched,
                "{history:#?}\nstock:\n{}\npatched: {:?}\n{}",
                stock.1,
                patched.0,
                patched.1
            );
        };

        for session in 0..SESSIONS {
            (0..BOUND.len() - 1).for_each(|index| play(&mut both, session, Step::Bind(index, 1)));
        }
        for session in 0..SESSIONS / 2 {
            play(&mut both, session, Step::Sql("begin".into()));
        }
        for _ in 0..STEPS {
            // A session that waits is mostly left to wait.
            let tries = [(); 3].map(|()| random.usize(..SESSIONS));
            let session = tries.into_iter().find(|&it| !both[0].is_waiting(it)).unwrap_or(tries[0]);
            let step = step(random, both[0].is_waiting(session));
            play(&mut both, session, step);
            waits += usize::from(both[0].is_waiting(session));
        }
        for session in 0..SESSIONS {
            if both[0].is_waiting(session) {
                play(&mut both, session, Step::Cancel);
            }
        }
        for sql in ["rollback", "rollback prepared '0'", "rollback prepared '1'"] {
            (0..SESSIONS).for_each(|session| play(&mut both, session, Step::Sql(sql.into())));
        }
        let reset = format!("drop table if exists p, p0, p5, p6, p11; {TABLE}");
        servers.iter().for_each(|server| server.session().run(&reset));
    }

    let counts = ["in_bulk", "one_by_one", "converted"].map(|name| total(&servers[1], name));
    println!("{schedules} schedules, {waits} waits, {counts:?}");
    assert!(waits > schedules && counts.iter().all(|&count| count > 0));
}
