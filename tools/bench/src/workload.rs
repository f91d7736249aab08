//! What pgbench runs, and the data that it runs on.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use testbed::cluster::Cluster;
use testbed::process::Run;
use testbed::project_dir;

use crate::contender::{Contender, PLAIN};
use crate::flatten::flatten;
use crate::mode::Mode;
use crate::text::read_text;
use crate::{operations, setup, today};

/// The reference workload's query. It matches no row, so its time is all per-partition overhead.
pub const REFERENCE_QUERY: &str = "select count(*) from pgbench_accounts where bid = 0";

/// A connection fills its caches and settles on its plans within this many transactions.
pub const WARM_UP: u32 = 8;

/// The standing suite: directories of `benches/workloads`, and how each is run.
const SUITE: [(&str, &[Mode]); 28] = [
    ("by-id", &Mode::ALL),
    ("latest", &Mode::ALL),
    ("newest-ten", &Mode::ALL),
    ("subscribed-ids", &Mode::ALL),
    ("highest-id", &Mode::ALL),
    ("page", &[Mode::Prepared]),
    ("every-partition", &Mode::ALL),
    ("twenty-indexes", &[Mode::Simple]),
    ("stable-bound", &[Mode::Simple]),
    ("unpruned-join", &[Mode::Simple]),
    ("thousand-partitions", &[Mode::Simple]),
    ("procedure", &[Mode::Simple]),
    ("tenant-policy", &[Mode::Prepared]),
    ("tenant-role", &Mode::ALL),
    ("computed-columns", &[Mode::Prepared]),
    ("by-id-explained", &[Mode::Prepared]),
    (AUDITED, &[Mode::Prepared]),
    ("small-partitions", &[Mode::Prepared]),
    ("bitmap-lookup", &[Mode::Prepared]),
    ("uuid-lookup", &[Mode::Prepared]),
    ("lateral-status", &[Mode::Prepared]),
    ("recent", &[Mode::Simple, Mode::Extended, Mode::Prepared]),
    ("generic-plan", &[Mode::Prepared]),
    ("replanned", &[Mode::Prepared]),
    ("foreign-key", &[Mode::Prepared]),
    ("values-update", &[Mode::Simple, Mode::Prepared]),
    ("few-partitions", &[Mode::Simple]),
    ("web-app", &Mode::ALL),
];
/// The one that needs pgaudit.
const AUDITED: &str = "by-id-audited";

/// Has each connection begin with one large sort. That raises glibc's thresholds for the rest of the
/// backend's life, as sooner or later happens in a pool.
const SORT_ONCE: &str = "\\if :pg_amapi_fresh
\\set pg_amapi_fresh 0
begin;
set local work_mem = '64MB';
select count(*) from (select from generate_series(1, 500000) g order by -g) s;
commit;
\\endif
";

/// Scripts and their set-up.
pub enum Workload {
    /// An index scan of every partition of `pgbench_accounts`.
    Reference {
        /// How many partitions.
        partitions: u32,
    },
    /// A lookup in today's partition, one of so many.
    Today {
        /// How many partitions.
        partitions: u32,
    },
    /// One from files.
    Custom(Custom),
}

/// The user's own workload, or one of the suite.
pub struct Custom {
    name: Option<&'static str>,
    modes: &'static [Mode],
    setup: Option<PathBuf>,
    /// With their weights.
    scripts: Vec<(String, u32)>,
    /// pgbench's, as `NAME=VALUE`.
    variables: Vec<String>,
}

impl Custom {
    fn read(setup: Option<&Path>, scripts: &[PathBuf], variables: &[String]) -> Result<Self> {
        if let Some(setup) = setup {
            std::fs::File::open(setup)
                .with_context(|| format!("could not read {}", setup.display()))?;
        }
        let scripts: Vec<_> =
            scripts.iter().map(|path| read_script(path)).collect::<Result<_>>()?;
        ensure!(scripts.iter().any(|&(_, weight)| weight > 0), "every script has a weight of 0");
        let (setup, variables) = (setup.map(std::path::absolute).transpose()?, variables.into());
        Ok(Self { name: None, modes: &Mode::ALL, setup, scripts, variables })
    }
}

impl Workload {
    /// Reads the user's files. A script may be given as `FILE@WEIGHT`.
    pub fn read(setup: Option<&Path>, scripts: &[PathBuf], variables: &[String]) -> Result<Self> {
        Custom::read(setup, scripts, variables).map(Self::Custom)
    }

    /// Only a set-up, for a measurement that has its own scripts.
    pub(crate) fn unscripted(setup: &Path) -> Self {
        let (setup, scripts, variables) = (Some(setup.into()), Vec::new(), Vec::new());
        Self::Custom(Custom { name: None, modes: &Mode::ALL, setup, scripts, variables })
    }

    pub(crate) fn suite_names() -> [&'static str; SUITE.len()] {
        SUITE.map(|(name, _)| name)
    }

    /// The standing suite, or `only` those of these names.
    pub fn suite(only: &[String]) -> Result<Vec<Self>> {
        let read = |(name, modes)| {
            let dir = project_dir().join("benches/workloads").join::<&str>(name);
            let mut files =
                Custom::read(Some(&dir.join("setup.sql")), &[dir.join("script.sql")], &[])?;
            let operations = operations::split(&files.scripts[0].0);
            if !operations.is_empty() {
                files.scripts = operations.into_iter().map(|it| (it.text, it.weight)).collect();
                files.variables.push(format!("{}=1", operations::FRESH));
            }
            Ok(Self::Custom(Custom { name: Some(name), modes, ..files }))
        };
        let is_wanted = |name| only.is_empty() || only.iter().any(|it| it == name);
        SUITE.into_iter().filter(|&(name, _)| is_wanted(name)).map(read).collect()
    }

    /// Its name, if it is one of the suite.
    pub fn name(&self) -> Option<&'static str> {
        match self {
            Self::Reference { .. } => None,
            Self::Today { .. } => Some("today"),
            Self::Custom(custom) => custom.name,
        }
    }

    /// How many partitions it has, if that can be chosen.
    pub(crate) fn partitions(&self) -> Option<u32> {
        match *self {
            Self::Reference { partitions } | Self::Today { partitions } => Some(partitions),
            Self::Custom(_) => None,
        }
    }

    /// The same with so many.
    pub(crate) fn resized(&self, partitions: u32) -> Option<Self> {
        match self {
            Self::Reference { .. } => Some(Self::Reference { partitions }),
            Self::Today { .. } => Some(Self::Today { partitions }),
            Self::Custom(_) => None,
        }
    }

    /// The ways to run it.
    pub fn modes(&self) -> &'static [Mode] {
        if let Self::Custom(custom) = self { custom.modes } else { &Mode::ALL }
    }

    /// The scripts for pgbench, with their weights.
    pub fn scripts(&self) -> Vec<(&str, u32)> {
        match self {
            Self::Reference { .. } => vec![(REFERENCE_QUERY, 1)],
            Self::Today { .. } => vec![(today::QUERY, 1)],
            Self::Custom(custom) => {
                custom.scripts.iter().map(|(text, weight)| (&**text, *weight)).collect()
            }
        }
    }

    /// pgbench's arguments for its variables.
    pub(crate) fn variables(&self) -> impl Iterator<Item = String> {
        let variables = if let Self::Custom(custom) = self { &custom.variables[..] } else { &[] };
        variables.iter().map(|variable| format!("--define={variable}"))
    }

    /// Whether it is the user's own.
    pub(crate) fn is_users(&self) -> bool {
        matches!(self, Self::Custom(Custom { name: None, .. }))
    }

    /// Writes the scripts, each followed by `ending`, into the cluster's directory, and returns
    /// pgbench's arguments for them.
    pub(crate) fn arguments(&self, cluster: &Cluster, ending: &str) -> Result<Vec<String>> {
        self.framed(cluster, "", ending)
    }

    /// The same for connections that have sorted once.
    pub(crate) fn pooled_arguments(&self, cluster: &Cluster) -> Result<Vec<String>> {
        Ok([self.framed(cluster, SORT_ONCE, "")?, vec!["--define=pg_amapi_fresh=1".into()]]
            .concat())
    }

    /// Gives the contenders any extension that it needs.
    pub(crate) fn provide(&self, contenders: &mut [Contender]) -> Result<()> {
        for Contender { cluster, .. } in
            contenders.iter_mut().filter(|_| self.name() == Some(AUDITED))
        {
            cluster.write("pgaudit.so", testbed::pgaudit::compile(&cluster.prefix)?)?;
            cluster.set("dynamic_library_path", &format!("{}:$libdir", cluster.dir().display()));
        }
        Ok(())
    }

    fn framed(&self, cluster: &Cluster, beginning: &str, ending: &str) -> Result<Vec<String>> {
        let mut arguments = Vec::new();
        for (index, (text, weight)) in self.scripts().into_iter().enumerate() {
            let name = format!("script{}.sql", index + 1);
            cluster.write(&name, format!("{beginning}{}", followed_by(text, ending)))?;
            arguments.push(format!("--file={name}@{weight}"));
        }
        arguments.extend(self.variables());
        Ok(arguments)
    }
}

/// A script with more lines. Its last statement gets one semicolon, since pgbench would run a second as a query.
pub(crate) fn followed_by(script: &str, ending: &str) -> String {
    match ending {
        "" => script.into(),
        _ => format!("{}\n;\n{ending}", script.trim_end().trim_end_matches(';')),
    }
}

/// Gives each contender a new, running cluster with the workload's data.
pub fn load_everywhere(workload: &Workload, contenders: &mut [Contender]) -> Result<()> {
    eprintln!(
        "==> loading the data{}",
        workload.name().map(|it| format!(" of {it}")).unwrap_or_default()
    );
    // A server is stopped when the thread that started it ends, so this cannot use threads.
    for Contender { name, cluster, .. } in contenders {
        let loaded = cluster.start_afresh().and_then(|()| match workload {
            Workload::Reference { partitions } => {
                load_accounts(cluster, *partitions, name != PLAIN)
            }
            Workload::Today { partitions } => today::load(cluster, *partitions, name != PLAIN),
            Workload::Custom(Custom { setup: None, .. }) => Ok(()),
            Workload::Custom(Custom { setup: Some(file), name: Some(_), .. }) if name == PLAIN => {
                setup::run(&cluster.write("plain.sql", flatten(file)?)?, cluster)
            }
            Workload::Custom(Custom { setup: Some(file), .. }) => setup::run(file, cluster),
        });
        loaded.with_context(|| format!("on {name}"))?;
    }
    Ok(())
}

/// A file's name may have an `@` in it too.
fn read_script(path: &Path) -> Result<(String, u32)> {
    let weighted = path.to_str().and_then(|text| text.rsplit_once('@')).filter(|_| !path.exists());
    match weighted.and_then(|(file, weight)| Some((file, weight.parse().ok()?))) {
        Some((file, weight)) => Ok((read_text(file.as_ref())?, weight)),
        None => Ok((read_text(path)?, 1)),
    }
}

/// Loads the reference workload into a running server, replacing any tables that it had.
pub fn load_reference(cluster: &Cluster, partitions: u32) -> Result<()> {
    load_accounts(cluster, partitions, true)
}

/// The same, or its rows in a plain table.
fn load_accounts(cluster: &Cluster, partitions: u32, is_partitioned: bool) -> Result<()> {
    // With fewer than 1,000 rows in a partition, the planner would not use the index.
    let scale = partitions.div_ceil(100);
    let partitions = if is_partitioned { partitions } else { 0 };
    let mut pgbench = cluster.client("pgbench");
    pgbench
        .args([
            "--initialize",
            "--init-steps=dtGp",
            &format!("--scale={scale}"),
            &format!("--partitions={partitions}"),
        ])
        .read()?;
    let mut session = cluster.connect()?;
    for sql in [
        "create index on pgbench_accounts (bid)",
        "vacuum analyze",
        "checkpoint",
        "alter database postgres set max_parallel_workers_per_gather = 0",
    ] {
        session.batch_execute(sql)?;
    }

    // Stock takes these for settings of an extension.
    let mut session = cluster.connect()?;
    session.batch_execute("set pg_amapi.prune_early = off; set pg_amapi.partition_scan = off")?;
    let plan = session.query(&format!("explain {REFERENCE_QUERY}"), &[])?;
    let scans = plan.iter().filter(|line| line.get::<_, &str>(0).contains("_bid_idx")).count();
    ensure!(
        scans == partitions.max(1) as usize,
        "the plan uses the index on {scans} of {partitions} partitions, so it would show nothing"
    );
    Ok(())
}

#[test]
fn an_ending_adds_no_empty_query() {
    for script in ["select 1", "select 1;", "select 1;\r\n"] {
        assert_eq!(followed_by(script, "\\sleep 1"), "select 1\n;\n\\sleep 1");
    }
}
