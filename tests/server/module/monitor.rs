//! `pg_amapi_backends` and `pg_amapi_totals`.

use testbed::cluster::Cluster;

use crate::harness::{Build, Session, preload, stock_with_module, within};

/// Takes about 40 MB in small pieces, with nothing but SQL.
const HOT: &str = "set work_mem = '1GB'; select * from (select repeat('x', 1000) || i \
    from (select generate_series(1, 40000)) s(i) order by hashint4(i) offset 1e9) sorted";

fn row(db: &mut Session, pid: u32, columns: &str) -> String {
    db.ask(&format!("select {columns} from pg_amapi_backends where pid = {pid}"))
}

fn total(db: &mut Session, name: &str) -> u64 {
    db.number(&format!("select value from pg_amapi_totals where name = '{name}'"))
}

/// For any server that keeps memory.
pub fn assert_it_can_be_watched(cluster: &Cluster) {
    let [mut admin, mut roomy, mut cramped] = [(); 3].map(|()| Session::new(cluster));
    let admin = &mut admin;
    admin.run("create extension if not exists pg_amapi; select pg_amapi_reset_totals()");
    cramped.run("set pg_amapi.keep_memory = '4MB'");
    within(60, || {
        [&mut roomy, &mut cramped].into_iter().for_each(|db| db.run(HOT));
        row(admin, roomy.pid, "kept_bytes > 30e6, setting_too_small") == "t|f"
            && row(admin, cramped.pid, "kept_bytes between 3e6 and 4.2e6, setting_too_small")
                == "t|t"
    });
    let faults = roomy.faults();
    assert!(row(admin, roomy.pid, "page_faults").parse::<u64>().unwrap().abs_diff(faults) < 50);
    admin.expect(
        "select count(*) from pg_stat_activity full join pg_amapi_backends using (pid)
         where backend_type is null or page_faults is null or kept_bytes is null",
        "0",
    );

    let events = ["page_faults", "keep_memory.pins", "keep_memory.too_small"];
    let before = events.map(|name| total(admin, name));
    assert!(before[0] > faults / 2 && before[1] >= 2 && before[2] >= 1, "{before:?}");
    assert!(total(admin, "keep_memory.kept_bytes") > 30_000_000);
    let pids = [roomy.pid, cramped.pid];
    drop((roomy, cramped));
    within(30, || pids.iter().all(|&pid| testbed::kernel::process(pid).is_err()));
    let after = events.map(|name| total(admin, name));
    assert!(after[0] >= before[0] && after[1..] == before[1..], "{before:?} {after:?}");
    assert!(total(admin, "keep_memory.kept_bytes") < 2_000_000);
    admin.run("select pg_amapi_reset_totals()");
    assert!(total(admin, events[0]) < 200 && total(admin, events[1]) == 0);
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn kept_memory_and_faults_show_for_each_process_and_in_total() {
    assert_it_can_be_watched(&Build::Patched.start());
    assert_it_can_be_watched(&stock_with_module(preload));
}

#[test]
fn who_sees_what_is_as_in_pg_stat_activity() {
    for server in
        [Build::Patched.start(), Build::Patched.start_with(preload), stock_with_module(preload)]
    {
        let admin = &mut server.session();
        admin.run(
            "create extension pg_amapi; create role ann login; create role bob login; create role boss in role ann;
             create role watcher in role pg_monitor",
        );
        let connect = |user| {
            postgres::Client::configure()
                .host_path(server.dir())
                .user(user)
                .dbname("postgres")
                .connect(postgres::NoTls)
        };
        let _others = ["ann", "bob"].map(|user| connect(user).unwrap());
        for (role, visible) in [("ann", "ann"), ("boss", "ann"), ("watcher", "ann,bob")] {
            admin.run(&format!("set role {role}"));
            admin.expect(
                "select string_agg(usename, ',' order by usename) filter (where usename <> 'postgres' and page_faults > 0),
                        bool_and((backend_start is null) = (page_faults is null) and (page_faults is null) = (kept_bytes is null))
                 from pg_stat_activity join pg_amapi_backends using (pid)",
                &format!("{visible}|t"),
            );
            admin.expect("select page_faults from pg_amapi_backend(1)", "NULL");
            admin.expect(
                "select pg_amapi_reset_totals()",
                "42501: permission denied for function pg_amapi_reset_totals",
            );
            admin.expect(
                "select count(*) = count(distinct name) and count(*) > 5 from pg_amapi_totals",
                "t",
            );
        }
    }
}

#[test]
fn rows_are_used_again_and_totals_miss_nothing() {
    let server = Build::Patched.start_with(|it| it.set("max_connections", "5"));
    let admin = &mut server.session();
    admin.run("create extension pg_amapi; create table t (); select pg_amapi_reset_totals()");
    // That is more sessions than there are rows.
    let sessions = if cfg!(feature = "test-valgrind") { 3 } else { 80 };
    for _ in 0..sessions {
        let pid = {
            let db = &mut server.session();
            db.run("table t");
            db.pid
        };
        within(30, || testbed::kernel::process(pid).is_err());
    }
    if crate::harness::has_patch("remember_sizes") {
        assert!(total(admin, "remember_sizes.misses") >= sessions);
    }
    assert!(total(admin, "page_faults") > 100 * sessions);
}

#[test]
fn the_totals_say_when_they_last_started_from_0() {
    for mut server in [Build::Patched.start(), stock_with_module(preload)] {
        let db = &mut server.session();
        db.run("create extension pg_amapi; create role plain");
        let since = |time: &str| {
            format!("select stats_reset between '{time}' and now() from pg_amapi_totals_info")
        };
        let at_start =
            "select abs(extract(epoch from stats_reset - pg_postmaster_start_time())) < 60
                        and stats_reset < pg_postmaster_start_time() from pg_amapi_totals_info";
        db.expect(&format!("set role plain; {at_start}; reset role"), "t");
        let time = db.ask("select now()");
        db.expect(&since(&time), "f");
        server.session().run("select pg_amapi_reset_totals()");
        db.expect(&since(&time), "t");

        let time = db.ask("select now()");
        server.expected_faults = crate::harness::CRASH.into();
        db.ask(&format!("copy (select) to program 'kill -KILL {}'", db.pid));
        within(120, || server.log().unwrap().matches("ready to accept connections").count() == 2);
        server.session().expect(&since(&time), "t");
    }
}

#[test]
fn without_preloading_only_the_faults_are_known() {
    let server = stock_with_module(|_| {});
    let db = &mut server.session();
    db.run("create extension pg_amapi; select pg_amapi_reset_totals()");
    assert_eq!(row(db, db.pid, "kept_bytes, page_faults > 0, setting_too_small"), "NULL|t|NULL");
    db.expect("table pg_amapi_totals", "");
    db.expect("table pg_amapi_totals_info", "NULL");
}

#[test]
#[cfg_attr(feature = "test-valgrind", ignore = "needs many connections")]
fn no_total_falls_while_processes_come_and_go() {
    let server = Build::Patched.start();
    let db = &mut server.session();
    db.run("create extension pg_amapi");
    std::thread::scope(|scope| {
        let visitors =
            [(); 3].map(|()| scope.spawn(|| (0..300).for_each(|_| server.session().run("select"))));
        let mut last = 0;
        while !visitors.iter().all(|it| it.is_finished()) {
            let faults = total(db, "page_faults");
            assert!(faults >= last, "{faults} after {last}");
            last = faults;
        }
    });
}
