//! `pg_amapi.keep_memory`. Most tests count the same work's memory on stock and on ours. Those that
//! depend on the pace of their queries set the keeper's clock themselves.

mod clock;
mod faults;
pub mod handler;
mod limits;
mod mixed;
mod neighbours;
mod occasional;
mod peaks;
pub mod release;
mod surroundings;
mod total;
mod waits;

use testbed::cluster::Cluster;

use crate::harness::{Build, Server, Session, preload, stock_with_module, within};

/// A sort of about `megabytes`, in small pieces.
fn sort(megabytes: u32) -> String {
    format!(
        "select * from (select repeat('x', 1000) || i from (select generate_series(1, {megabytes}000)) s(i) \
         order by hashint4(i) offset 1e9) sorted"
    )
}

/// Takes about 2 MB in pieces too small to raise glibc's thresholds, and so is on stock's cliff.
const SMALL: &str = "select scatter(2000)";

/// Takes 40 MB, and is quick enough to be hot on a busy machine.
const LARGE: &str = "select scatter(40000)";

const KEEP: &str = "select active, reason from pg_amapi_features where feature = 'keep_memory'";

/// The seconds that a test waits for memory to go back. It takes 8 on a machine with a core to spare.
const PATIENCE: u64 = 45;

/// Stock, the patched server, and stock with the module.
fn servers(configure: impl Fn(&mut Cluster)) -> [Server; 3] {
    let common = |it: &mut Cluster| {
        let settings = ["work_mem=1GB", "max_parallel_workers_per_gather=0", "jit=off"];
        it.settings.extend(settings.map(String::from));
        configure(it);
    };
    let module = stock_with_module(|it| {
        preload(it);
        common(it);
    });
    [Build::Stock.start_with(common), Build::Patched.start_with(common), module]
}

/// Repeats `sql` until the backend, unless it is stock's, keeps its memory.
fn heat(server: &Server, db: &mut Session, sql: &str) {
    (0..10).for_each(|_| db.run(sql));
    within(60, || !server.has_our_code() || db.steady_faults(sql, 2) < 20.0);
}

/// A new session that keeps 40 MB, unless it is stock's.
fn keeping(server: &Server) -> Session {
    let mut db = server.session();
    heat(server, &mut db, LARGE);
    assert!(!server.has_our_code() || db.private_kb() > 40_000);
    db
}

/// Waits until the process `pid` has at most so much private memory.
#[track_caller]
fn shrinks_to(pid: u32, kb: u64) {
    within(PATIENCE, || testbed::kernel::private_kb(pid).unwrap() <= kb);
}

/// Runs `work` on each item at once, since most of these tests wait.
fn at_once<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = items.iter().map(|item| scope.spawn(|| work(item))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// Asserts that the patched server's and the module's figure is at most `bound` of stock's.
#[track_caller]
fn assert_bound(what: &str, figures: &[u64], bound: impl Fn(u64) -> u64) {
    println!("{what}: {figures:?}");
    assert!(figures[1..].iter().all(|&ours| ours <= bound(figures[0])), "{what}: {figures:?}");
}
