//! Generates the C header, and compares it with what the target server declares.

use pg_amapi_headers::{Result, files, out_dir};

fn main() {
    pg_amapi_headers::build(18..=18, |headers| {
        write_header()?;
        headers.patch()?;
        let mut signatures = headers.cc();
        signatures.file("src/signatures.c").include(out_dir()).flags(["-include", "postgres.h"]);
        println!("cargo::rerun-if-changed=src/signatures.c");
        for header in headers.of_patches()? {
            println!("cargo::rerun-if-changed={}", header.display());
            signatures.flag("-include").flag(header);
        }
        Ok(signatures.try_compile_intermediates().map(drop)?)
    });
}

/// The C ABI is every `exports.rs`.
fn write_header() -> Result {
    let config = cbindgen::Config::from_file("cbindgen.toml")?;
    let mut sources = files("src".as_ref(), "*/exports.rs")?;
    sources.push("src/exports.rs".into());
    let mut header = cbindgen::Builder::new().with_config(config);
    for file in sources {
        println!("cargo::rerun-if-changed={}", file.display());
        header = header.with_src(file);
    }
    println!("cargo::rerun-if-changed=cbindgen.toml\ncargo::rerun-if-changed=src/lib.rs");
    header.generate()?.write_to_file(out_dir().join("pg_amapi.h"));
    Ok(())
}
