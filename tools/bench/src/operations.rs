//! A script of the suite that has several operations, each below a comment such as `-- get_by_pk, weight 10`.

/// What comes before the first operation is run once by each connection, for which this variable must start as 1.
pub const FRESH: &str = "pg_amapi_new";

pub struct Operation<'a> {
    pub name: &'a str,
    pub weight: u32,
    pub text: String,
}

impl Operation<'_> {
    pub fn only_reads(&self) -> bool {
        !["insert ", "update ", "delete "].iter().any(|word| self.text.contains(word))
    }
}

fn heading(line: &str) -> Option<(&str, u32)> {
    let (name, rest) = line.strip_prefix("-- ")?.split_once(", weight ")?;
    Some((name, rest.split('.').next()?.parse().ok()?))
}

/// The script's operations, of which most have none. Each text is a script of its own.
pub fn split(script: &str) -> Vec<Operation<'_>> {
    let (mut once, mut operations) = (String::new(), Vec::new());
    for line in script.lines() {
        if let Some((name, weight)) = heading(line) {
            let text = format!("\\if :{FRESH}\n\\set {FRESH} 0\n{once}\\endif\n");
            operations.push(Operation { name, weight, text });
        } else if !line.starts_with("--") {
            *operations.last_mut().map_or(&mut once, |it| &mut it.text) += &format!("{line}\n");
        }
    }
    operations
}

#[test]
fn each_operation_begins_with_what_is_run_once() {
    let all = split(
        "-- About\nselect 1 as n \\gset\n-- a, weight 2. More.\nselect :n;\n-- b, weight 10\ndelete from t;",
    );
    let summary: Vec<_> = all.iter().map(|it| (it.name, it.weight, it.only_reads())).collect();
    assert_eq!(summary, [("a", 2, true), ("b", 10, false)]);
    assert!(all[0].text.ends_with("0\nselect 1 as n \\gset\n\\endif\nselect :n;\n"));
}
