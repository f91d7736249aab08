//! A mistake on the command line is refused before anything is built.

use testbed::process::{Run, cargo};

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "runs no server")]
fn a_mistyped_option_gets_a_suggestion() {
    let cache = tempfile::tempdir().unwrap();
    for (arguments, words) in [
        ("bench --round 2", "did you mean --rounds?"),
        ("bench --client=8", "did you mean --clients?"),
        ("build --stok", "did you mean --stock?"),
        ("bench shared_buffers=1GB", "--set shared_buffers=1GB"),
        ("bench CC=clang --rounds 2", "--rounds must come before CC=clang"),
        ("costs memory", "memory is neither an option nor"),
        ("build -Dssl=openssl", "-Dssl is neither an option nor"),
        ("bench --suite --only recnt", "a similar value exists: 'recent'"),
        ("bench --set port=1", "private socket"),
        ("bench --script missing.sql@3", "could not read missing.sql"),
        // These are all PostgreSQL's, and so reach the next check.
        (
            "build --enable-cassert --with-ssl openssl CC=gcc ac_cv_x=1 --prefix=/x",
            "--prefix is not supported",
        ),
        (
            "build --system meson -Dssl=openssl --buildtype debug --prefix=/x",
            "--prefix is not supported",
        ),
    ] {
        let mut xtask = cargo();
        xtask.arg("xtask").args(arguments.split(' ')).env("PG_AMAPI_CACHE", cache.path());
        let error = xtask.read().unwrap_err().to_string();
        assert!(error.contains(words), "{arguments}: {error}");
    }
    assert!(!cache.path().join("builds").exists());
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "runs no server")]
fn a_missing_library_is_named_with_its_package() {
    let cache = tempfile::tempdir().unwrap();
    for (flags, words) in [
        (
            "",
            "libssl-dev (Debian) or openssl-devel (Red Hat), or build without it by adding --without-openssl",
        ),
        ("--without-openssl", "liblz4-dev"),
        ("--without-openssl --without-lz4 --without-zstd", "libxml2-dev"),
    ] {
        let mut xtask = cargo();
        xtask.args(["xtask", "build", "PKG_CONFIG_LIBDIR=/nowhere"]).args(flags.split_whitespace());
        let error = xtask.env("PG_AMAPI_CACHE", cache.path()).read().unwrap_err().to_string();
        assert!(error.contains(words), "{flags}: {error}");
    }
}
