//! Work that is large but occasional costs what it does on stock, also in a backend that has a pin.

use std::thread::sleep;
use std::time::Duration;

use testbed::kernel;

use super::{SMALL, assert_bound, at_once, heat, servers, sort};
use crate::harness::{Server, Session};

fn status(db: &Session) -> procfs::process::Status {
    kernel::process(db.pid).unwrap().status().unwrap()
}

/// Asserts that `sql` has stock's peak, faults and address space.
fn assert_as_on_stock(servers: &[Server], sql: &str) {
    for hot in [false, true] {
        let counts = at_once(servers, |server| {
            let db = &mut server.session();
            let start = status(db).vmsize.unwrap();
            if hot {
                heat(server, db, SMALL);
            }
            let before = db.faults();
            db.run(sql);
            [status(db).vmhwm.unwrap(), db.faults() - before, status(db).vmpeak.unwrap() - start]
        });
        for (index, what) in ["peak kB", "faults", "address space"].iter().enumerate() {
            let counts: Vec<_> = counts.iter().map(|counts| counts[index]).collect();
            assert_bound(&format!("{what}, hot {hot}"), &counts, |stock| stock + stock / 20);
        }
    }
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn large_queries_have_stocks_peak_faults_and_address_space() {
    let servers = servers(|_| {});
    let sorts: Vec<_> =
        (1..=10).map(|n| format!("percentile_disc(0.5) within group (order by i + {n})")).collect();
    let series = "(select generate_series(1, 1000000)) s(i)";
    assert_as_on_stock(&servers, &format!("select {} from {series}", sorts.join(", ")));
    assert_as_on_stock(
        &servers,
        &format!("select count(*) from (select distinct i from {series}) d"),
    );
    assert_as_on_stock(&servers, &format!("{}; {}", sort(70), sort(140)));
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn what_fits_stocks_address_space_fits_ours() {
    let servers = servers(|_| {});
    let sorts = [3, 6].map(|millions| {
        format!("select from (select i from (select generate_series(1, {millions}000000)) s(i) order by i offset 1e9) o")
    });
    let stock = &mut servers[0].session();
    let start = status(stock).vmsize.unwrap();
    sorts.iter().for_each(|sql| stock.run(sql));
    let headroom = (status(stock).vmpeak.unwrap() - start) * 105 / 100;
    at_once(&servers, |server| {
        let db = &mut server.session();
        let limit = status(db).vmsize.unwrap() + headroom;
        heat(server, db, SMALL);
        db.run(&format!("select limit_address_space({limit})"));
        sorts.iter().for_each(|sql| db.run(sql));
        assert!(db.ask(&sort(400)).starts_with("53200"));
    });
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn a_huge_sort_into_many_partitions_leaves_what_it_does_on_stock() {
    let servers = servers(|it| it.settings.push("max_locks_per_transaction=256".into()));
    let kb = at_once(&servers, |server| {
        server.session().run(
            "create table t (k int) partition by list (k);
             do $$ begin for k in 0..4999 loop
                 execute format('create table t%s partition of t for values in (%s)', k, k);
             end loop; end $$",
        );
        let db = &mut server.session();
        db.run(
            "insert into t select i % 5000 from (select repeat('x', 1000) || i, i
             from (select generate_series(1, 600000)) s(i) order by hashint4(i) limit all) sorted(s, i)
             where i <= 5000 + random() * 0 and s > ''",
        );
        db.run("select pg_sleep(0.1)");
        db.private_kb()
    });
    assert_bound("private kB", &kb, |stock| stock + stock / 20);
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn a_busy_pool_holds_about_what_stocks_does() {
    let kb = at_once(&servers(|_| {}), |server| {
        let mut pool = [(); 16].map(|()| server.session());
        let mut total = 0;
        for turn in 0..48 {
            pool[turn % 16].run(&sort(50));
            pool.iter_mut().for_each(|db| db.run("select count(*) from pg_class"));
            total += pool.iter().map(Session::private_kb).sum::<u64>();
            sleep(Duration::from_millis(200));
        }
        total / 48
    });
    assert_bound("the pool's mean kB", &kb, |stock| stock * 6 / 5);
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn a_heap_full_of_holes_is_left_as_it_is() {
    let counts = at_once(&servers(|_| {}), |server| {
        let db = &mut server.session();
        db.run(
            "do $$ begin
                 for n in 1..11000 loop execute format('prepare p%s as select %L', n, repeat('x', 15000)); end loop;
                 for n in 1..11000 by 2 loop execute format('deallocate p%s', n); end loop;
             end $$",
        );
        assert!(db.private_kb() > 500_000, "{} kB", db.private_kb());
        db.run("select 1");
        let (kb, faults) = (db.private_kb(), db.faults());
        for _ in 0..180 {
            db.run("select 1");
            sleep(Duration::from_millis(50));
        }
        (kb.abs_diff(db.private_kb()), db.faults() - faults)
    });
    assert!(
        counts.iter().all(|ours| ours.0 <= counts[0].0 + 64 && ours.1 <= counts[0].1 + 16),
        "{counts:?}"
    );
}
