//! The patched `postgres` looks to the dynamic linker as stock does.

use std::collections::BTreeSet;
use std::process::Command;

use testbed::process::Run;

use crate::harness::{Build, has_patch};

fn read(tool: &str, options: &[&str], build: Build) -> String {
    Command::new(tool).args(options).arg(build.prefix().join("bin/postgres")).read().unwrap()
}

fn symbols(which: &str) -> [BTreeSet<String>; 2] {
    Build::BOTH.map(|build| {
        read("nm", &["--dynamic", "--format=just-symbols", which], build)
            .lines()
            .map(String::from)
            .collect()
    })
}

#[test]
fn it_exports_stocks_symbols_the_headers_and_those_that_the_patches_define() {
    let [stock, patched] = symbols("--defined-only");
    assert!(stock.contains("GetIndexAmRoutine"));
    assert_eq!(stock.difference(&patched).next(), None);
    let header = include_str!("../../include/pg_amapi.h");
    let added: Vec<_> = patched.difference(&stock).collect();
    assert!(added.contains(&&"pg_amapi_init".into()));
    let patches = testbed::series::all().unwrap().into_iter();
    let patches: String = patches.map(|it| std::fs::read_to_string(it.path).unwrap()).collect();
    for symbol in added {
        let is_ours = symbol.starts_with("pg_amapi_") && header.contains(&format!("{symbol}("));
        assert!(is_ours || patches.contains(&format!("\n+{symbol}(")), "{symbol}");
    }
}

#[test]
fn it_has_the_code_of_only_those_features_whose_patch_it_has() {
    let all = read("nm", &["--demangle", "--defined-only"], Build::Patched);
    let patches = testbed::series::all().unwrap();
    for patch in patches[2..].iter().filter(|patch| patch.name != "pruning_fixes") {
        let name = &patch.name;
        // Its setting stays, which is in another crate.
        let starts = [format!(" pg_amapi_{name}"), format!(" pg_amapi::{name}::")];
        assert_eq!(starts.iter().any(|start| all.contains(start)), has_patch(name), "{name}");
    }
}

#[test]
fn a_build_with_exec_backend_is_refused() {
    let mut cc = Command::new("cc");
    cc.args(["-fsyntax-only", "-DEXEC_BACKEND", "-include", "postgres.h", "-I"]);
    let headers = Build::Patched.prefix().join("include/server");
    let error = cc.arg(&headers).arg(headers.join("utils/pg_amapi_hooks.h")).read().unwrap_err();
    assert!(error.to_string().contains("pg_amapi does not support EXEC_BACKEND"), "{error}");
}

#[test]
fn it_imports_all_that_stock_does_and_needs_no_other_library() {
    let [stock, patched] = symbols("--undefined-only");
    assert!(
        ["cbrt@", "fmod@"].iter().all(|name| patched.iter().any(|symbol| symbol.starts_with(name)))
    );
    assert_eq!(stock.difference(&patched).next(), None);

    let [stock, patched] = Build::BOTH.map(|build| {
        let headers = read("objdump", &["--private-headers"], build);
        let stack = headers.lines().skip_while(|line| !line.contains("STACK")).nth(1).unwrap();
        assert!(stack.ends_with("rw-"), "the stack is executable");
        headers
            .lines()
            .filter(|line| line.contains("NEEDED"))
            .map(String::from)
            .collect::<BTreeSet<_>>()
    });
    assert_eq!(stock, patched);
}
