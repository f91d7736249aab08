//! `cargo xtask docs`: fills the docs' tables in from the results in `docs/results`.
//!
//! A table stands between `<!-- results/FILE.json: TITLE -->` and `<!-- end -->`, where the title is
//! that of a section of the benchmark's report. After `TITLE: A | B`, only the rows that have A or B are shown.

use std::fs;

use anyhow::{Context, Result, ensure};
use testbed::project_dir;

const PAGE: &str = "docs/benchmarks.md";
const START: &str = "<!-- results/";
const END: &str = "<!-- end -->";

pub fn write() -> Result<()> {
    Ok(fs::write(project_dir().join(PAGE), generate()?)?)
}

pub fn check() -> Result<()> {
    let current = fs::read_to_string(project_dir().join(PAGE))? == generate()?;
    ensure!(current, "{PAGE} differs from docs/results; run `cargo xtask docs`");
    Ok(())
}

fn generate() -> Result<String> {
    let page = fs::read_to_string(project_dir().join(PAGE))?;
    let mut parts = page.split(START);
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (marker, rest) = part.split_once(" -->").context("a table's marker is not closed")?;
        let (file, title) =
            marker.split_once(": ").with_context(|| format!("{marker} has no title"))?;
        let (title, wanted) = title.split_once(": ").unwrap_or((title, ""));
        let (_, after) = rest.split_once(END).with_context(|| format!("{marker} has no {END}"))?;
        let path = project_dir().join("docs/results").join(file);
        let json = fs::read_to_string(&path)
            .with_context(|| format!("could not read {}", path.display()))?;
        let sections = bench::sections(&serde_json::from_str(&json)?);
        let section = sections.iter().find(|(known, _)| *known == title);
        let (_, table) = section.with_context(|| format!("{file} has no table {title:?}"))?;
        let is_shown = |(number, row): &(usize, &str)| {
            *number < 2 || wanted.split(" | ").any(|word| row.contains(word))
        };
        let rows: String =
            table.split_inclusive('\n').enumerate().filter(is_shown).map(|it| it.1).collect();
        text += &format!("{START}{marker} -->\n{rows}{END}{after}");
    }
    Ok(text)
}
