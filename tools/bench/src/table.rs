//! Markdown tables that also read well in a terminal.

use comfy_table::{Table, presets};

/// A table with aligned columns, without those that are empty.
pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    table_of(&header, &rows.into_iter().map(Vec::from).collect::<Vec<_>>())
}

/// The same for any number of columns.
pub fn table_of(header: &[&str], rows: &[Vec<String>]) -> String {
    let columns =
        || (0..header.len()).filter(|&column| rows.iter().any(|row| !row[column].is_empty()));
    let mut table = Table::new();
    table.load_style(presets::ASCII_MARKDOWN).set_header(columns().map(|column| header[column]));
    format!(
        "{}\n",
        table.add_rows(
            rows.iter().map(|row| columns().map(|column| &row[column]).collect::<Vec<_>>())
        )
    )
}

/// `text`, such that Markdown shows it as it is.
pub fn escape(text: &str) -> String {
    let mut escaped = String::new();
    let mut previous = ' ';
    for c in text.chars() {
        // An underscore inside a word means nothing to Markdown.
        if "\\`*[]<>|&~$".contains(c) || (c == '_' && !previous.is_alphanumeric()) {
            escaped.push('\\');
        }
        escaped.push(if c.is_control() { ' ' } else { c });
        previous = c;
    }
    escaped
}

#[test]
fn a_users_text_cannot_break_out_of_its_cell() {
    let rows = [[escape("a|<b>\n_c_ pg_amapi")]];
    assert_eq!(table(["name"], rows).lines().last(), Some(r"| a\|\<b\> \_c_ pg_amapi |"));
}
