//! Random mixed work, with the cap checked against stock after every step.

use super::{PATIENCE, servers, shrinks_to, sort};
use crate::harness::{scale, seed, within};

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn mixed_work_never_keeps_more_than_the_setting() {
    let random = &mut fastrand::Rng::with_seed(seed());
    let servers = servers(|_| {});
    servers[1..].iter().for_each(|server| server.session().run("create extension pg_amapi"));
    let mut sessions = servers.each_ref().map(|server| server.session());
    let (mut limit_kb, mut stocks_most, mut tops) = (128 * 1024, 0, [0; 3]);
    for step in 0..scale(100) {
        let (sql, times) = match random.u8(..12) {
            0..4 => (format!("select scatter({})", 250 << random.u8(..9)), random.usize(1..15)),
            4 | 5 => (sort(random.u32(1..60)), random.usize(1..6)),
            6 => (format!("select scatter({}), 1 / (random() * 0)", random.u32(..30_000)), 5),
            7 => (format!("select pg_sleep({})", random.f32() * 0.4), 1),
            8 => (format!("prepare p{step} as select '{}'", "x".repeat(random.usize(..5000))), 1),
            9 => (["begin", "rollback"][random.usize(..2)].into(), 1),
            _ => {
                limit_kb = [0, 512, 4096, 16_384, 65_536][random.usize(..5)];
                (format!("rollback; set pg_amapi.keep_memory = {limit_kb}"), 1)
            }
        };
        for (db, top) in sessions.iter_mut().zip(&mut tops) {
            (0..times).for_each(|_| drop(db.ask(&sql)));
            // A failed transaction gives no answer.
            *top = db.ask("select free_top()").parse().unwrap_or(*top);
        }
        // How much glibc holds by its own rules is luck, so allow the most that stock has held,
        // and what glibc holds above the pin.
        let kb = sessions.each_ref().map(|db| db.private_kb());
        stocks_most = stocks_most.max(kb[0]);
        let bound = stocks_most + limit_kb + 1024;
        let fits = [1, 2].iter().all(|&ours| kb[ours] <= bound + tops[ours]);
        assert!(fits, "step {step}, {sql:.99}: {kb:?} over {bound} and {tops:?}");
    }
    for db in &mut sessions[1..] {
        shrinks_to(db.pid, stocks_most + 1024);
        db.run("rollback");
        assert!(db.counter("keep_memory.pins") > 0 && db.counter("keep_memory.too_small") > 0);
        within(PATIENCE, || db.counter("keep_memory.kept_bytes") == 0);
    }
}
