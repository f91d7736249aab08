//! Lists the library's features, so that a server without the library knows them too.

use std::fs;
use std::path::Path;

use pg_amapi_headers::{Result, files, out_dir};

fn main() -> Result {
    let library = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../src");
    println!("cargo::rerun-if-changed=../../src/lib.rs");
    // The module has all of this one, and not only its declaration.
    let (mut modules, mut list) = (String::new(), String::from("&crate::keep::FEATURE, "));
    let declarations = files(&library, "*/feature.rs")?;
    for (index, file) in
        declarations.iter().filter(|it| !it.ends_with("keep/feature.rs")).enumerate()
    {
        modules += &format!("#[path = {file:?}]\nmod feature{index};\n");
        list += &format!("&feature{index}::FEATURE, ");
    }
    let code = format!("{modules}static DECLARED: &[&Feature] = &[{list}];\n");
    Ok(fs::write(out_dir().join("features.rs"), code)?)
}
