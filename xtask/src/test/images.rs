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

/// What `Containerfile.module` uses of the official image, which needs a registry: Debian's layout, a
/// directory for the socket that any user may write to, and `PG_MAJOR`.
const STAND_IN: &str = r#"FROM localhost/base
RUN apt-get update && mkdir /etc/postgresql-common /docker-entrypoint-initdb.d && \
    echo 'create_main_cluster = false' >/etc/postgresql-common/createcluster.conf && \
    apt-get install -y --no-install-recommends libnss-wrapper postgresql-17 xz-utils zstd && \
    install -d -o postgres -g postgres -m 3777 /var/run/postgresql
COPY deploy/entrypoint /usr/local/bin/
ENV PG_MAJOR=17 PGDATA=/var/lib/postgresql/data PATH=/usr/lib/postgresql/17/bin:$PATH
STOPSIGNAL SIGINT
ENTRYPOINT ["entrypoint"]
CMD ["postgres"]
"#;

impl Suite<'_> {
    pub fn containers(&self, builder: impl FnOnce() -> Result<Builder>) -> Result<()> {
        packages::require(
            self.cache,
            &["buildah", "debootstrap", "podman", "runc", "xz-utils", "zstd"],
        )?;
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
        for (image, file, base) in [
            ("stand-in", "stand-in", "base"),
            ("module", "deploy/Containerfile.module", "stand-in"),
            ("server", "deploy/Containerfile", "base"),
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
