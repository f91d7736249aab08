//! Generates the bindings from the target server's headers, and compiles the shim.

use pg_amapi_headers::{Headers, Result, out_dir};

fn main() {
    pg_amapi_headers::build(15..=18, |headers| {
        if cfg!(feature = "patched") {
            headers.patch()?;
        }
        println!("cargo::rustc-check-cfg=cfg(postgres_18)");
        if headers.major()? == 18 {
            println!("cargo::rustc-cfg=postgres_18");
        }
        write_bindings(headers)?;
        let sources = ["src/shim.c", "src/versions.c"];
        sources.iter().for_each(|it| println!("cargo::rerun-if-changed={it}"));
        let version = concat!('"', env!("CARGO_PKG_VERSION"), '"');
        Ok(headers.cc().files(sources).define("VERSION", version).try_compile("pg_shim")?)
    });
}

/// Binds all that is declared by the headers which `shim.h` names, and by the patches' own.
fn write_bindings(headers: &Headers) -> Result {
    let shim = std::fs::read_to_string("src/shim.h")?;
    let included = shim.lines().filter_map(|line| line.strip_prefix("#include "));
    let files: Vec<_> = included.map(|header| header.trim_matches('"')).collect();
    let bindings = bindgen::builder()
        .header("src/shim.h")
        .headers(headers.of_patches()?.iter().map(|it| it.display().to_string()))
        // One pattern, since many that each begin with `.*` take a minute to match.
        .allowlist_file(format!(".*/(shim.h|pg_amapi_[a-z_]*.h|{})", files.join("|")))
        .allowlist_type("SysCacheIdentifier")
        .allowlist_var("PG_VERSION_NUM|INDEX_MAX_KEYS")
        .opaque_type("Port")
        .clang_arg("-Wno-ignored-attributes")
        .clang_args(headers.args())
        .use_core()
        .generate_comments(false)
        .prepend_enum_name(false)
        .derive_debug(false)
        .rust_edition(bindgen::RustEdition::Edition2024)
        .parse_callbacks(Box::new(bindgen::CargoCallbacks::new()));
    Ok(bindings.generate()?.write_to_file(out_dir().join("sys.rs"))?)
}
