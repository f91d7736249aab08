//! A user's text file.

use std::path::Path;

use anyhow::{Context, Result, ensure};

/// Its content, with Unix line ends. It is UTF-8, or has a byte-order mark.
pub fn read_text(path: &Path) -> Result<String> {
    let bytes =
        std::fs::read(path).with_context(|| format!("could not read {}", path.display()))?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(
        !malformed && !text.contains('\0'),
        "{} is not UTF-8 text; save it as UTF-8",
        path.display()
    );
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}
