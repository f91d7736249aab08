//! Kept memory goes back inside a long command, whatever that waits for.

use std::io::Write;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use testbed::kernel;
use testbed::process::Run;

use super::{LARGE, at_once, heat, keeping, servers, shrinks_to, sort};
use crate::harness::{Build, Server, Session, within};

/// Waits until the test is over.
type Wait<'a> = &'a (dyn Fn() + Sync);

const UNTIL_THE_END: &str = "until test -e ../end; do sleep 0.2; done";

/// Commands that last until they are ended from outside.
const LONG: [fn(&mut Session, Wait); 14] = [
    |db, _| drop(db.ask("select pg_sleep(999)")),
    |db, _| drop(db.ask("select pg_advisory_lock(1)")),
    |db, _| drop(db.ask("do $$ begin loop perform pg_sleep(0.05); end loop; end $$")),
    |db, _| drop(db.ask("select count(*) from (select generate_series(1, 1e12)) s")),
    |db, _| {
        db.run("set vacuum_cost_delay = 100; set vacuum_cost_limit = 1");
        db.ask("vacuum (disable_page_skipping) t");
    },
    |db, wait| {
        let mut copy = db.client.copy_in("copy t from stdin").unwrap();
        copy.write_all(b"1\n").and_then(|()| copy.flush()).unwrap();
        wait();
    },
    // A client that does not read.
    |db, wait| {
        let _copy = db.client.copy_out("copy (select generate_series(1, 1e12)) to stdout").unwrap();
        wait();
    },
    // None of the rest go through WaitEventSetWait.
    |db, _| drop(db.ask(&format!("copy t from program '{UNTIL_THE_END}'"))),
    |db, _| drop(db.ask(&format!("copy t to program '{UNTIL_THE_END}'"))),
    |db, _| drop(db.ask(&format!("copy (select) to program '{UNTIL_THE_END}'"))),
    |db, _| drop(db.ask("copy t from '../fifo'")),
    |db, _| drop(db.ask("select hold_lwlock('../end')")),
    |db, _| drop(db.ask("select nap(10)")),
    |db, _| drop(db.ask("select nap(999000)")),
];

/// Calls `look` with the backends, once each is in its long command.
fn inside_long_commands<T>(
    server: &Server,
    before: fn(&Server) -> Session,
    look: impl FnOnce(&[u32]) -> T,
) -> T {
    let (admin, mut holder) = (&mut server.session(), server.session());
    admin.run("create table t as select generate_series(1, 500000) i; select pg_advisory_lock(1)");
    let fifo = server.dir().join("fifo");
    Command::new("mkfifo").arg("--mode=666").arg(&fifo).read().unwrap();
    let over = &AtomicBool::new(false);
    let mut is_active = |pid: u32| {
        admin.ask(&format!("select state = 'active' and now() - query_start > '0.2 s' from pg_stat_activity where pid = {pid}")) == "t"
    };
    std::thread::scope(|scope| {
        let holder_pid = holder.pid;
        scope.spawn(move || holder.ask("select hold_lwlock('../end')"));
        let seen = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            within(60, || is_active(holder_pid));
            let pids = LONG.map(|long| {
                let mut db = before(server);
                let pid = db.pid;
                scope.spawn(move || long(&mut db, &|| within(600, || over.load(Relaxed))));
                pid
            });
            within(60, || pids.iter().all(|&pid| is_active(pid)));
            let seen = look(&pids);
            assert!(pids.iter().all(|&pid| is_active(pid)), "a command has ended");
            seen
        }));
        // The threads must end, whatever was seen.
        server.write("end", "").unwrap();
        drop(std::fs::File::options().read(true).write(true).open(&fifo).unwrap());
        server.session().run("select pg_terminate_backend(pid) from pg_stat_activity where state = 'active' and pid <> pg_backend_pid()");
        over.store(true, Relaxed);
        seen.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn assert_shrinks_to_stock(servers: &[Server], before: fn(&Server) -> Session) {
    let sizes = |pids: &[u32]| pids.iter().map(|&pid| kernel::private_kb(pid).unwrap()).collect();
    let stock: Vec<_> = inside_long_commands(&servers[0], before, sizes);
    at_once(&servers[1..], |server| {
        inside_long_commands(server, before, |pids| {
            for (case, (&pid, stock)) in pids.iter().zip(&stock).enumerate() {
                println!("case {case}: {stock} kB on stock");
                shrinks_to(pid, stock + 1024);
            }
        })
    });
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn the_patched_server_gives_it_back_inside_any_long_command() {
    assert_shrinks_to_stock(&servers(|_| {})[..2], keeping);
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn one_large_sort_leaves_nothing_to_give_back() {
    assert_shrinks_to_stock(&servers(|_| {}), |server| {
        let mut db = server.session();
        db.run(&sort(50));
        db
    });
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn nothing_is_kept_while_a_pipe_is_open_and_then_it_is_again() {
    let server = Build::Patched.start();
    let db = &mut server.session();
    db.run(&format!(
        "create extension pg_amapi; create table t (i int);
         create function work() returns trigger language plpgsql as $$ begin perform ({LARGE}); new.i = (select kept_bytes from pg_amapi_memory); return new; end $$;
         create trigger work before insert on t for each row execute function work()"
    ));
    db.expect("copy t from program 'seq 12'; select count(*), max(i) from t", "12|0");
    assert!(db.ask("copy t from program 'echo x'").starts_with("22P02"));
    heat(&server, db, LARGE);
    let regular = "copy t to program 'cat > ../rows'";
    assert_eq!(db.counted(["keep_memory.releases"], regular), [1]);
    heat(&server, db, LARGE);
    assert_eq!(db.counted(["keep_memory.releases"], "copy t from '../rows'"), [0]);
}
