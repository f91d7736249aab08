//! `cargo xtask prune`.

use std::fs;
use std::process::Command;

use testbed::process::{Job, Run, cargo};

use crate::harness::Build;

#[test]
fn it_spares_what_is_current_in_use_or_not_ours() {
    let cache = tempfile::tempdir().unwrap();
    let recipe = cache.path().join("builds/recipe");
    let current = Build::Patched.prefix().file_name().unwrap().to_str().unwrap().to_owned();
    let names = ["patched-old", "stock", &current, "patched-data", "patched-running", "notes"];
    names.iter().for_each(|name| fs::create_dir_all(recipe.join(name).join("bin")).unwrap());
    fs::write(recipe.join("patched-data/bin/PG_VERSION"), "18").unwrap();
    // cp, since a file that this process wrote may still be open in a child of another test.
    let program = recipe.join("patched-running/bin/sleep");
    Command::new("cp").arg("/bin/sleep").arg(&program).read().unwrap();
    let _running = Job::spawn(Command::new(program).arg("600")).unwrap();

    for (options, removed) in [(&[][..], 1), (&["--all"], 3)] {
        let mut prune = cargo();
        prune.args(["xtask", "prune"]).args(options).env("PG_AMAPI_CACHE", cache.path());
        prune.read().unwrap();
        let left: Vec<_> = names.into_iter().filter(|name| recipe.join(name).exists()).collect();
        assert_eq!(left, names[removed..]);
    }
}
