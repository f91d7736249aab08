//! Ways of starting a server, and kinds of glibc, that are out of the ordinary.

use std::path::{Path, PathBuf};
use std::process::Command;

use testbed::cache::Cache;
use testbed::cluster::Cluster;
use testbed::process::Run;
use testbed::{mirror, packages};

use super::clock::Clock;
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

/// The patched server and the module, which read this text in the kernel's files, and in none that is
/// not named under /sys/fs/cgroup. The machine's own limits stay as they are, and `ulimit -v` is 64 GB.
///
/// Returns the megabytes that a backend of each keeps for a query of 40, and the feature's row.
fn kept_with_kernel_saying(files: &[(&str, &str)]) -> Vec<(u64, String)> {
    let clock = Clock::new();
    let [_, servers @ ..] = servers(|it| {
        clock.give_to(it);
        let mut script = String::from("mount -t tmpfs none /sys/fs/cgroup");
        for (index, (file, text)) in files.iter().enumerate() {
            it.write(&format!("kernel{index}"), text).unwrap();
            script += &match file.split('/').nth(1) {
                Some("sys") => format!(" && install -D kernel{index} {file}"),
                _ if file.contains("self") => String::new(),
                _ => format!(" && mount --bind kernel{index} {file}"),
            };
        }
        // The server refuses to be root, even in a namespace.
        script += " && exec unshare --map-user=1 --map-group=1 \"$@\"";
        it.wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c", &script, "sh"]
            .map(String::from)
            .into();
    });
    let kept = |server: &Server| {
        let db = &mut server.session();
        for (index, (file, _)) in files.iter().enumerate().filter(|it| it.1.0.contains("self")) {
            let mut mount = packages::as_root();
            mount.args(["nsenter", "--mount", &format!("--target={}", db.pid), "mount", "--bind"]);
            mount.arg(server.dir().join(format!("kernel{index}")));
            mount.arg(file.replace("self", &db.pid.to_string())).read().unwrap();
        }
        db.run(&format!("create extension pg_amapi; select limit_address_space({})", 64 << 20));
        clock.repeat(db, LARGE, 10);
        (db.counter("keep_memory.kept_bytes") >> 20, db.ask(KEEP))
    };
    servers.iter().map(kept).collect()
}

#[test]
#[ignore = "needs user namespaces; the part `surroundings` runs it"]
fn strict_overcommit_is_heeded() {
    for (used, megabytes) in [(8_000_000, 0..=0), (7_000_000, 14..=16)] {
        let meminfo = format!("CommitLimit: 9000000 kB\nCommitted_AS: {used} kB\n");
        let files = [("/proc/sys/vm/overcommit_memory", "2\n"), ("/proc/meminfo", &meminfo)];
        for (kept, row) in kept_with_kernel_saying(&files) {
            assert!(megabytes.contains(&kept), "{used}: {kept}");
            assert_eq!(row.contains("less than 1 GB"), kept == 0);
        }
    }
}

#[test]
#[ignore = "needs user namespaces, and root or sudo; the part `surroundings` runs it"]
fn the_least_limit_of_the_servers_group_and_its_ancestors_is_heeded() {
    const SYSTEMD: &str = "0::/system.slice/pg.service\n";
    const BOTH_VERSIONS: &str = "5:cpu:/other\n4:memory:/docker/1f\n0::/docker/1f\n";
    let (limited, unlimited) = (18..=20, 37..=41);
    for (groups, file, megabytes) in [
        (SYSTEMD, "system.slice/pg.service/memory.max", &limited),
        (SYSTEMD, "system.slice/pg.service/memory.high", &limited),
        (SYSTEMD, "system.slice/memory.high", &limited),
        (SYSTEMD, "system.slice/other.service/memory.max", &unlimited),
        ("0::/\n", "memory.max", &limited),
        (BOTH_VERSIONS, "memory/docker/1f/memory.limit_in_bytes", &limited),
        (BOTH_VERSIONS, "memory/memory.limit_in_bytes", &limited),
        (BOTH_VERSIONS, "memory/other/memory.limit_in_bytes", &unlimited),
    ] {
        let files = [
            ("/proc/self/cgroup", groups),
            ("/sys/fs/cgroup/system.slice/pg.service/memory.max", "max\n"),
            ("/sys/fs/cgroup/system.slice/memory.max", "8000000000\n"),
            (&format!("/sys/fs/cgroup/{file}"), "335544320\n"),
        ];
        for (kept, row) in kept_with_kernel_saying(&files) {
            assert!(megabytes.contains(&kept) && row == "t|NULL", "{file}: {kept}, {row}");
        }
    }
}

#[test]
#[ignore = "needs root or sudo; the part `surroundings` runs it"]
fn a_user_in_many_groups_keeps_memory_under_a_generous_limit() {
    let groups: Vec<_> = (1_000_000_000..1_000_002_000).map(|id: u32| id.to_string()).collect();
    let status =
        format!("Groups:\t{}\nVmSize:\t  300000 kB\nVmData:\t  10000 kB\n", groups.join(" "));
    for (kept, row) in kept_with_kernel_saying(&[("/proc/self/status", &status)]) {
        assert!(kept >= 37 && row == "t|NULL", "{kept}, {row}");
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
                assert_eq!(
                    hindered,
                    server
                        .pick("keep_memory", "keep_memory\nremember_sizes\nkey_ranges\nbulk_locks")
                );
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
