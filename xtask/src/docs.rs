//! `cargo xtask docs`: fills the docs' tables in from the results in `docs/results`, and trims those to what the tables use.
//!
//! A table stands between `<!-- results/FILE.json: TITLE -->` and `<!-- end -->`, where the title is
//! that of a section of the benchmark's report. After `TITLE: A | B`, only the rows that have A or B are shown.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use testbed::project_dir;

const PAGE: &str = "docs/benchmarks.md";
const START: &str = "<!-- results/";
const END: &str = "<!-- end -->";

pub fn write() -> Result<()> {
    generate()?.into_iter().try_for_each(|(path, text)| Ok(fs::write(path, text)?))
}

pub fn check() -> Result<()> {
    for (path, text) in generate()? {
        ensure!(
            fs::read_to_string(&path)? == text,
            "{} is out of date; run `cargo xtask docs`",
            path.display()
        );
    }
    Ok(())
}

/// A table's place in the page.
struct Marker<'a> {
    text: &'a str,
    file: &'a str,
    title: &'a str,
    wanted_rows: &'a str,
    /// What follows the table, up to the next marker.
    after: &'a str,
}

impl<'a> Marker<'a> {
    fn parse(part: &'a str) -> Result<Self> {
        let (text, rest) = part.split_once(" -->").context("a table's marker is not closed")?;
        let (file, title) =
            text.split_once(": ").with_context(|| format!("{text} has no title"))?;
        let (title, wanted_rows) = title.split_once(": ").unwrap_or((title, ""));
        let (_, after) = rest.split_once(END).with_context(|| format!("{text} has no {END}"))?;
        Ok(Self { text, file, title, wanted_rows, after })
    }

    fn table(&self, results: &Value) -> Result<String> {
        let sections = bench::sections(&serde_json::from_value(results.clone())?);
        let section = sections.iter().find(|(title, _)| *title == self.title);
        let (_, table) =
            section.with_context(|| format!("{} has no table {:?}", self.file, self.title))?;
        let is_shown = |(number, row): &(usize, &str)| {
            *number < 2 || self.wanted_rows.split(" | ").any(|word| row.contains(word))
        };
        Ok(table.split_inclusive('\n').enumerate().filter(is_shown).map(|it| it.1).collect())
    }
}

/// The page and each file of results, as they should be.
fn generate() -> Result<BTreeMap<PathBuf, String>> {
    let page = fs::read_to_string(project_dir().join(PAGE))?;
    let mut parts = page.split(START);
    let mut text = parts.next().unwrap_or_default().to_owned();
    let markers: Vec<_> = parts.map(Marker::parse).collect::<Result<_>>()?;

    let mut files = BTreeMap::new();
    for marker in &markers {
        let path = project_dir().join("docs/results").join(marker.file);
        if !files.contains_key(&path) {
            let json = fs::read_to_string(&path)
                .with_context(|| format!("could not read {}", path.display()))?;
            let tables: Vec<_> = markers.iter().filter(|it| it.file == marker.file).collect();
            files.insert(path.clone(), trim(serde_json::from_str(&json)?, &tables)?);
        }
        text += &format!(
            "{START}{} -->\n{}{END}{}",
            marker.text,
            marker.table(&files[&path])?,
            marker.after
        );
    }
    let files = files.into_iter().map(|(path, results)| (path, print(&results, 0) + "\n"));
    Ok(files.chain([(project_dir().join(PAGE), text)]).collect())
}

/// Removes each cell and each row of costs that none of these tables needs.
fn trim(mut results: Value, tables: &[&Marker]) -> Result<Value> {
    round(&mut results);
    let figures = |results: &Value| -> Result<Vec<String>> {
        tables.iter().map(|it| Ok(it.table(results)?.replace([' ', '-'], ""))).collect()
    };
    let wanted = figures(&results)?;
    let costs = results["costs"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, _)| format!("/costs/{name}"));
    for list in costs.chain(["/cells", "/pooled", "/sweep"].map(String::from)).collect::<Vec<_>>() {
        for row in (0..results.pointer(&list).and_then(Value::as_array).map_or(0, Vec::len)).rev() {
            let mut fewer = results.clone();
            fewer
                .pointer_mut(&list)
                .and_then(Value::as_array_mut)
                .context("it is a list")?
                .remove(row);
            if figures(&fewer).is_ok_and(|it| it == wanted) {
                results = fewer;
            }
        }
    }
    Ok(results)
}

/// Leaves each fraction five digits.
fn round(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(round),
        Value::Object(fields) => fields.values_mut().for_each(round),
        Value::Number(number) if number.is_f64() => {
            *value = number.as_f64().and_then(|it| format!("{it:.4e}").parse::<f64>().ok()).into();
        }
        _ => {}
    }
}

/// JSON with a line for each cell or row.
fn print(value: &Value, depth: usize) -> String {
    let (indent, outer) = ("  ".repeat(depth + 1), "  ".repeat(depth));
    match value {
        Value::Array(rows) if !rows.is_empty() => {
            let lines: Vec<_> = rows.iter().map(|row| format!("{indent}{row}")).collect();
            format!("[\n{}\n{outer}]", lines.join(",\n"))
        }
        Value::Object(fields) => {
            let line = |(name, field): (&String, &Value)| {
                format!("{indent}{name:?}: {}", print(field, depth + 1))
            };
            format!("{{\n{}\n{outer}}}", fields.iter().map(line).collect::<Vec<_>>().join(",\n"))
        }
        _ => value.to_string(),
    }
}
