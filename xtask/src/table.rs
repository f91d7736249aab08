//! Markdown tables that also read well in a terminal.

/// A table with aligned columns.
pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    /// A longer cell overflows its column, instead of widening every row.
    const WIDEST: usize = 40;
    let mut rows: Vec<_> = [header.map(String::from)].into_iter().chain(rows).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(WIDEST)
    });
    rows.insert(1, widths.map(|width| "-".repeat(width)));
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("| {cell:width$} "));
        cells.collect::<String>() + "|\n"
    };
    rows.iter().map(line).collect()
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
