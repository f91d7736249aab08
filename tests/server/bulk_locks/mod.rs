//! `pg_amapi.bulk_locks` changes no lock and no wait.

mod differential;
mod holding;
mod player;
mod races;
mod soak;
mod waiting;

use std::fmt::Debug;

use crate::harness::{Build, Server, Session};

/// `p0` to `p11`, each with one row and the index `pN_id`.
const TABLE: &str = "
    create table p (k int, id int, v int) partition by list (k);
    do $$ begin for n in 0..11 loop
        execute format('create table p%s partition of p for values in (%1$s); create index p%1$s_id on p%1$s (id)', n);
    end loop; end $$;
    insert into p select n, n, 0 from generate_series(0, 11) n;
    analyze p";

/// The executor prunes `one` to a partition. `every` scans all the indexes.
const STATEMENTS: &str = "
    prepare one(int) as select id from p where k = $1 and id >= 0;
    prepare every(int) as select id from p where id = $1;
    prepare change(int) as update p set v = v + 1 where k = $1 returning id";

fn start(build: Build, settings: &[&str]) -> Server {
    let server = build.start_with(|it| {
        let ours = [
            "plan_cache_mode=force_generic_plan",
            "enable_seqscan=off",
            "autovacuum=off",
            "max_prepared_transactions=4",
        ];
        it.settings.extend(ours.iter().chain(settings).map(|&setting| setting.into()));
    });
    server.session().run(TABLE);
    server
}

/// A new session in which each of [`STATEMENTS`] has its generic plan.
fn reader(server: &Server) -> Session {
    let mut db = server.session();
    db.run(STATEMENTS);
    db.run("begin; execute one(0); execute every(0); execute change(0); rollback");
    db
}

/// A total of all backends. The extension is made last, so that it takes no OIDs that stock gives to a table.
fn total(server: &Server, counter: &str) -> u64 {
    let db = &mut server.session();
    db.run("create extension if not exists pg_amapi");
    db.number(&format!("select value from pg_amapi_totals where name = 'bulk_locks.{counter}'"))
}

/// What `test` gives, which must be the same on stock and with bulk locks.
#[track_caller]
fn as_on_stock<T: PartialEq + Debug>(test: impl Fn(&Server) -> T) -> T {
    let [stock, patched] = Build::BOTH.map(|build| {
        println!("on {build:?}");
        let server = start(build, &[]);
        let outcome = test(&server);
        assert!(build == Build::Stock || total(&server, "in_bulk") > 0);
        outcome
    });
    assert_eq!(stock, patched);
    stock
}

/// The rows of `pg_locks` for a backend's locks on our relations, or with `None` a prepared transaction's.
fn locks(watcher: &mut Session, pid: Option<u32>) -> Vec<String> {
    let pid = pid.map_or("null".into(), |pid| pid.to_string());
    let rows = watcher.ask(&format!(
        "select relation::regclass || ' ' || mode || case when granted then '' else ' wanted' end
         from pg_locks where pid is not distinct from {pid} and relation >= 16384 order by relation, mode"
    ));
    rows.lines().map(String::from).collect()
}

/// Whether a strong lock on the table would have to wait.
fn is_locked(db: &mut Session, table: &str) -> bool {
    let answer = db.ask(&format!("begin; lock only {table} nowait"));
    db.run("rollback");
    assert!(answer.is_empty() || answer.starts_with("55P03"), "{answer}");
    !answer.is_empty()
}
