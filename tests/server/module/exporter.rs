//! The metrics and alerts of `deploy`, with Debian's node_exporter and promtool.

use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use testbed::cache::Cache;
use testbed::process::{Job, Run};
use testbed::{mirror, project_dir};

use crate::harness::{Build, Server, preload, stock_with_module, within};

/// The packages would start services if they were installed.
fn program(package: &str, name: &str) -> PathBuf {
    mirror::unpacked(&Cache::open().unwrap(), "trixie", package).unwrap().join("usr/bin").join(name)
}

/// What the exporter serves, as a role with no privilege.
fn scrape(server: &Server) -> String {
    server.session().run("create extension pg_amapi; create role watcher login");
    let mut psql = server.client("psql");
    psql.args(["-XAtq", "-v", "ON_ERROR_STOP=1", "--username=watcher", "--file"]);
    let metrics = psql.arg(project_dir().join("deploy/metrics.sql")).read().unwrap();
    server.write("pg_amapi.prom", metrics + "\n").unwrap();

    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut exporter =
        Command::new(program("prometheus-node-exporter", "prometheus-node-exporter"));
    exporter.arg(format!("--web.listen-address={address}"));
    exporter.args(["--collector.disable-defaults", "--collector.textfile"]);
    exporter.arg(format!("--collector.textfile.directory={}", server.dir().display()));
    let _job = Job::spawn(exporter.stderr(Stdio::null())).unwrap();
    let mut curl = Command::new("curl");
    curl.args(["--silent", "--fail", "--noproxy", "*", &format!("http://{address}/metrics")]);
    within(60, || curl.read().is_ok());
    curl.read().unwrap()
}

#[track_caller]
fn value(metrics: &str, start: &str) -> f64 {
    let line = metrics.lines().find(|line| line.starts_with(start));
    line.unwrap_or_else(|| panic!("no {start} in {metrics}"))
        .rsplit(' ')
        .next()
        .unwrap()
        .parse()
        .unwrap()
}

#[test]
#[ignore = "fetches Debian's packages; the part `exporter` runs it"]
fn the_exporter_serves_what_the_alerts_need() {
    let hindered =
        Build::Patched.start_with(|it| it.env.push(("MALLOC_TOP_PAD_".into(), "1".into())));
    for (server, keeps) in
        [(Build::Patched.start(), 1.0), (stock_with_module(preload), 1.0), (hindered, 0.0)]
    {
        let metrics = &scrape(&server);
        let of = |metric: &str, feature: &str| {
            value(metrics, &format!("pg_amapi_feature_{metric}{{feature=\"{feature}\""))
        };
        assert_eq!(
            [of("active", "keep_memory"), of("hindered", "keep_memory")],
            [keeps, 1.0 - keeps]
        );
        assert_eq!(of("active", "lazy_scans"), server.pick(0.0, 1.0));
        assert_eq!(
            ["share_routines", "lazy_scans", "prune_early"].map(|it| of("hindered", it)),
            [0.0; 3]
        );
        assert!(value(metrics, "pg_amapi_stats_reset_seconds") > 1e9);
        assert!(value(metrics, "pg_amapi_kept_bytes") <= keeps * 10e6);
        let event = |name: &str| value(metrics, &format!("pg_amapi_events_total{{name=\"{name}\""));
        assert!(event("page_faults") > 100.0);
        assert_eq!(["keep_memory.too_small", "keep_memory.total_reached"].map(event), [0.0; 2]);
        assert!(server.build == Build::Stock || event("prune_early.planned_again") == 0.0);
    }
}

#[test]
#[ignore = "fetches Debian's packages; the part `exporter` runs it"]
fn each_alert_fires_for_its_own_trouble() {
    let mut promtool = Command::new(program("promtool", "promtool"));
    promtool.current_dir(project_dir()).args(["test", "rules", "tests/server/module/alerts.yaml"]);
    assert!(promtool.read().unwrap().contains("SUCCESS"));
}
