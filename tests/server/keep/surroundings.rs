//! Ways of starting a server, and kinds of glibc, that are out of the ordinary.

use std::path::{Path, PathBuf};
use std::process::Command;

use testbed::cache::Cache;
use testbed::cluster::Cluster;
use testbed::mirror;
use testbed::process::Run;

use super::{KEEP, LARGE, at_once, heat, keeping, servers, shrinks_to};
use crate::harness::{Build, Server, stock_with_module, within};

fn assert_keeps_and_gives_back(server: &Server) {
    server.session().run("create extension pg_amapi");
    let db = &mut keeping(server);
    db.expect(KEEP, "t|NULL");
    shrinks_to(db.pid, 8000);
}

/// The dynamic linker that the server names.
fn linker() -> PathBuf {
    let mut readelf = Command::new("readelf");
    readelf.arg("--string-dump=.interp").arg(Build::Stock.prefix().join("bin/postgres"));
    readelf.read().unwrap().rsplit(' ').next().unwrap().into()
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn the_heap_may_lie_below_the_program() {
    let servers = servers(|it| it.wrapper = vec![linker().display().to_string()]);
    at_once(&servers[1..], assert_keeps_and_gives_back);
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn a_block_from_outside_the_heap_at_the_start_does_not_turn_it_off_for_good() {
    let server = stock_with_module(|it| {
        it.set("shared_preload_libraries", "rude,pg_amapi");
        it.set("test.rudeness", "heap");
    });
    assert!(server.log().unwrap().contains("malloc does not use the data segment"));
    let db = &mut server.session();
    // This uses the mapping up.
    db.run("create extension pg_amapi; begin; declare c cursor for select scatter(2000); fetch c");
    heat(&server, db, LARGE);
    assert!(db.counter("keep_memory.kept_bytes") > 30 << 20);
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "measures glibc's heap")]
fn released_memory_does_not_come_back_as_huge_pages() {
    let tuned =
        |it: &mut Cluster| it.env.push(("GLIBC_TUNABLES".into(), "glibc.malloc.hugetlb=1".into()));
    at_once(&servers(tuned)[1..], |server| {
        server.session().run("create extension pg_amapi");
        at_once(&[false, true], |&capped| {
            let db = &mut server.session();
            within(60, || {
                db.run("select scatter(100000)");
                db.counter("keep_memory.kept_bytes") > 90 << 20
            });
            // Then the heap cannot fall, and only the discarded pages go.
            db.expect(if capped { "select cap_the_heap()" } else { "select true" }, "t");
            shrinks_to(db.pid, 12_000);
            within(60, || db.counter("keep_memory.kept_bytes") == 0);
            assert!(db.private_kb() < 12_000, "{} kB", db.private_kb());
        });
    });
}

/// Runs the servers on the glibc that is unpacked in `root`.
fn with_glibc(root: &Path, tunables: &str) -> [Server; 3] {
    let mut files = walkdir::WalkDir::new(root).into_iter().flatten().map(|it| it.into_path());
    let libraries = files.find(|it| it.ends_with("libc.so.6")).unwrap().with_file_name("");
    let linker = libraries.join(linker().file_name().unwrap());
    servers(|it| {
        it.wrapper = [&linker, Path::new("--library-path"), &libraries]
            .map(|it| it.display().to_string())
            .into();
        it.env.push(("GLIBC_TUNABLES".into(), tunables.into()));
    })
}

#[test]
#[ignore = "fetches Debian's newest glibc; the part `surroundings` runs it"]
fn the_newest_glibc_works_unless_it_caches_large_blocks() {
    let newest = mirror::unpacked(&Cache::open().unwrap(), "sid", "libc6").unwrap();
    let large = "glibc.malloc.tcache_max=0x100000";
    at_once(&with_glibc(&newest, "glibc.malloc.tcache_max=1032")[1..], assert_keeps_and_gives_back);
    at_once(&with_glibc(&newest, large)[1..], |server| {
        let db = &mut server.session();
        db.run("create extension pg_amapi");
        (0..10).for_each(|_| db.run(LARGE));
        db.expect(
            KEEP,
            "f|glibc.malloc.tcache_max in GLIBC_TUNABLES has malloc hold on to large blocks",
        );
        assert_eq!(db.counter("keep_memory.pins"), 0);
    });
    // An older one ignores such a value.
    let old = mirror::unpacked(&Cache::open().unwrap(), "trixie", "libc6").unwrap();
    at_once(&with_glibc(&old, large)[1..], assert_keeps_and_gives_back);
}

/// Servers that read this text in the kernel's files. The machine's own limits stay as they are.
fn with_kernel_saying(files: &[(&str, &str)]) -> [Server; 3] {
    servers(|it| {
        let mut script =
            String::from("mount -t tmpfs none /sys/fs/cgroup && touch /sys/fs/cgroup/memory.max");
        for (index, (file, text)) in files.iter().enumerate() {
            it.write(&format!("kernel{index}"), text).unwrap();
            script += &format!(" && mount --bind kernel{index} {file}");
        }
        // The server refuses to be root, even in a namespace.
        script += " && exec unshare --map-user=1 --map-group=1 \"$@\"";
        it.wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c", &script, "sh"]
            .map(String::from)
            .into();
    })
}

#[test]
#[ignore = "needs user namespaces; the part `surroundings` runs it"]
fn strict_overcommit_and_a_containers_limit_are_heeded() {
    let strict = ("/proc/sys/vm/overcommit_memory", "2\n");
    let left = |used: &'static str| [strict, ("/proc/meminfo", used)];
    for (files, megabytes) in [
        (&left("CommitLimit: 9000000 kB\nCommitted_AS: 8000000 kB\n")[..], 0..=0),
        (&left("CommitLimit: 9000000 kB\nCommitted_AS: 7000000 kB\n"), 14..=16),
        (&[("/sys/fs/cgroup/memory.max", "335544320\n")], 18..=20),
        (&[("/sys/fs/cgroup/memory.max", "max\n")], 37..=41),
    ] {
        at_once(&with_kernel_saying(files)[1..], |server| {
            let db = &mut server.session();
            db.run("create extension pg_amapi");
            within(60, || {
                (0..10).for_each(|_| db.run(LARGE));
                megabytes.contains(&(db.counter("keep_memory.kept_bytes") >> 20))
            });
            assert_eq!(db.ask(KEEP).contains("less than 1 GB"), *megabytes.end() == 0);
        });
    }
}

#[test]
fn a_shared_memory_hook_that_calls_nobody_gives_a_reason_and_no_stale_size() {
    let reason = "another extension's shared memory hook does not call the previous hook";
    for rudeness in ["request", "startup", "request startup"] {
        let configure = |it: &mut Cluster| {
            it.set("shared_preload_libraries", "pg_amapi,rude");
            it.set("test.rudeness", rudeness);
            // Our arrays are then larger than the room that the server leaves spare.
            it.set("max_connections", "2000");
        };
        for server in [Build::Patched.start_with(configure), stock_with_module(configure)] {
            let (db, other) = (&mut server.session(), &mut server.session());
            db.run("create extension pg_amapi; create table t (i int); insert into t values (1); analyze t");
            let hindered = db
                .ask(&format!("select feature from pg_amapi_features where reason = $${reason}$$"));
            if !cfg!(feature = "test-valgrind") {
                assert_eq!(hindered, server.pick("keep_memory", "keep_memory\nremember_sizes"));
            }
            let plan = db.ask("explain table t");
            other.run("insert into t select generate_series(1, 10000)");
            assert!(
                plan.contains("rows=1 ") && db.ask("explain table t").contains("rows=45 "),
                "{plan}"
            );
            (0..10).for_each(|_| db.run("select scatter(2000)"));
            assert_eq!(db.counter("keep_memory.kept_bytes"), 0);
            db.expect("table pg_amapi_totals; table pg_amapi_totals_info", "NULL");
        }
    }
}
