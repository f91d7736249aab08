//! Running tests by name. cargo succeeds if a name matches nothing, as it will once a test is renamed.

use std::process::Command;

use anyhow::{Result, ensure};
use testbed::process::Run;

pub trait RunTests {
    /// Runs `cargo test ... -- FILTER...`, unless a filter matches no test that would run.
    fn run_tests(&mut self) -> Result<()>;
}

impl RunTests for Command {
    fn run_tests(&mut self) -> Result<()> {
        let words: Vec<_> = self.get_args().map(|it| it.to_string_lossy().into_owned()).collect();
        let list = |more: &[&str]| {
            let mut copy = Command::new(self.get_program());
            copy.args(&words).args(["--list", "--format=terse"]).args(more);
            copy.envs(self.get_envs().filter_map(|(name, value)| Some((name, value?))));
            copy.current_dir(testbed::project_dir()).read()
        };
        let all = list(&[])?;
        let runs_ignored = words.iter().any(|word| word.ends_with("-ignored"));
        let ignored = if runs_ignored { String::new() } else { list(&["--ignored"])? };
        let tests = all.lines().filter(|test| !ignored.lines().any(|it| it == *test));
        check(&words, &tests.collect::<Vec<_>>())?;
        self.show()
    }
}

fn check(words: &[String], tests: &[&str]) -> Result<()> {
    let harness: Vec<_> = words.iter().skip_while(|word| *word != "--").collect();
    let filters =
        harness.windows(2).filter(|pair| pair[0] != "--skip" && !pair[1].starts_with('-'));
    for filter in filters.map(|pair| pair[1]) {
        ensure!(
            tests.iter().any(|test| test.contains(filter)),
            "no test that would run matches {filter}"
        );
    }
    ensure!(!tests.is_empty(), "no test would run");
    Ok(())
}

#[test]
fn each_filter_must_match() {
    let check = |line: &str, tests: &[&str]| {
        let words: Vec<_> = line.split(' ').map(String::from).collect();
        check(&words, tests).map_err(|error| error.to_string())
    };
    assert_eq!(check("test server -- --ignored a:: --skip gone b::", &["a::x", "b::y"]), Ok(()));
    assert_eq!(
        check("test -- a:: b::", &["a::x"]).unwrap_err(),
        "no test that would run matches b::"
    );
    assert_eq!(check("test -- --ignored", &[]).unwrap_err(), "no test would run");
}
