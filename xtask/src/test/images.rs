//! Builds the images of `deploy` on a base from debootstrap, for `tests/server/containers.rs`.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result};
use testbed::build::Builder;
use testbed::podman::podman;
use testbed::process::Run;
use testbed::source::Source;
use testbed::{mirror, packages};

use super::Suite;
use super::filters::RunTests;
use crate::dist;

/// What the images use of the official one, which needs a registry: Debian's layout, `PG_MAJOR`, and an
/// entrypoint that finds the server's programs on the `PATH`. This one only makes a cluster and starts it.
const STAND_IN: &str = r#"FROM localhost/base
RUN apt-get update && mkdir /etc/postgresql-common && \
    echo 'create_main_cluster = false' >/etc/postgresql-common/createcluster.conf && \
    apt-get install -y --no-install-recommends postgresql-17 && \
    install -d -o postgres -g postgres -m 3777 /var/run/postgresql
ENV PG_MAJOR=17 PGDATA=/var/lib/postgresql/stand-in PATH=$PATH:/usr/lib/postgresql/17/bin
VOLUME /var/lib/postgresql
STOPSIGNAL SIGINT
ENTRYPOINT ["sh", "-c", "chroot --userspec=postgres / initdb && exec chroot --userspec=postgres / \"$@\"", "sh"]
CMD ["postgres"]
"#;
/// Debian 13 has no PostgreSQL 18, but the patched server's image uses nothing of its base's server.
const STAND_IN_18: &str = "FROM localhost/stand-in\nENV PG_MAJOR=18\n";

impl Suite<'_> {
    pub fn containers(&self, builder: impl FnOnce() -> Result<Builder>) -> Result<()> {
        packages::require(self.cache, &["buildah", "debootstrap", "podman", "runc"])?;
        let log = self.cache.log("containers")?;
        let scratch = tempfile::tempdir()?;
        if podman(self.cache)?.args(["image", "exists", "localhost/base"]).read().is_err() {
            let is_debians = |it: &String| it.trim_end_matches('/').ends_with("/debian");
            let mirror =
                mirror::all()?.into_iter().find(is_debians).context("apt has no Debian mirror")?;
            let script = "debootstrap --variant=minbase trixie root \"$0\" && rm root/var/cache/apt/archives/*.deb \
                          && tar -C root -cf base.tar .; made=$?; rm -rf --one-file-system root; exit $made";
            let mut debootstrap = packages::as_root();
            log.step(
                "making a base image",
                debootstrap.current_dir(&scratch).args(["sh", "-c", script, &mirror]),
            )?;
            podman(self.cache)?
                .arg("import")
                .arg(scratch.path().join("base.tar"))
                .arg("localhost/base")
                .read()?;
        }

        // The tarball has the crates, so the builds need only apt.
        Command::new("tar").current_dir(&scratch).arg("-xf").arg(dist::tarball()?).read()?;
        let context = scratch.path().join(dist::NAME);
        let source = Source::get(self.cache, None)?;
        fs::copy(source.path(), context.join("postgresql-18.x.tar.bz2"))?;
        fs::write(context.join("stand-in"), STAND_IN)?;
        fs::write(context.join("stand-in-18"), STAND_IN_18)?;
        for (image, file, base) in [
            ("stand-in", "stand-in", "base"),
            ("module", "deploy/Containerfile.module", "stand-in"),
            ("stand-in-18", "stand-in-18", "stand-in"),
            ("server", "deploy/Containerfile", "stand-in-18"),
        ] {
            let mut build = podman(self.cache)?;
            build.args(["build", "--network=host", "--pull=never", "--format=docker"]);
            build.arg(format!("--build-arg=BASE=localhost/{base}")).current_dir(&context);
            if image == "server" {
                // That builds several times as fast, and shows that the flags are passed on.
                build.arg("--build-arg=CONFIGURE_FLAGS=CFLAGS=-O0");
            }
            build.args(["--file", file, "--tag", image, "."]);
            log.step(&format!("building the image {image}"), &mut build)?;
        }
        // These tests start none of our builds, but compiling them needs a server's headers.
        let builder = builder()?;
        let mut tests = self.cargo_test(&builder, &builder.stock()?)?;
        tests.args(["--test", "server", "--", "--ignored", "containers::"]).run_tests()
    }
}
