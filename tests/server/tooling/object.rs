//! `pg-patch/build-object`, with a C archive in the place of cargo's.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use testbed::process::{Run, copy_tree};
use testbed::project_dir;

use crate::harness::given;

const CARGO: &str = r#"#!/bin/sh
mkdir -p "$CARGO_TARGET_DIR/server" && cd "$CARGO_TARGET_DIR/server"
echo 'void pg_amapi_int8_v2(void) {} void pg_amapi_plain(void) {} void cbrt2(void) {}' >all.c
cc -c -ffunction-sections all.c && ar rc libpg_amapi.a all.o && echo 'libpg_amapi.a:' >libpg_amapi.d
"#;

#[test]
fn it_exports_the_headers_functions_and_no_others() {
    let dir = tempfile::tempdir().unwrap();
    let at = |name: &str| dir.path().join(name);
    copy_tree(&project_dir().join("pg-patch"), &at("pg-patch")).unwrap();
    fs::copy(project_dir().join("Cargo.toml"), at("Cargo.toml")).unwrap();
    fs::create_dir(at("include")).unwrap();
    let header = "void pg_amapi_int8_v2(void);\nuint32_t *pg_amapi_plain(int64_t x);\n";
    fs::write(at("include/pg_amapi.h"), header).unwrap();
    fs::write(at("cargo"), CARGO).unwrap();
    fs::set_permissions(at("cargo"), fs::Permissions::from_mode(0o755)).unwrap();

    let mut build = Command::new(at("pg-patch/build-object"));
    build.args([at("out.o"), at("out.d"), given("TEST_SOURCE"), given("TEST_SOURCE")]);
    build.env("CARGO", at("cargo")).env("CARGO_TARGET_DIR", at("target")).read().unwrap();
    let mut nm = Command::new("nm");
    nm.args(["--extern-only", "--format=just-symbols"]).arg(at("out.o"));
    assert_eq!(nm.read().unwrap(), "pg_amapi_int8_v2\npg_amapi_plain");
}
