//! Generates the bindings and the C header, and compiles the shim.

use pg_amapi_headers::{Headers, Result, out_dir, write_bindings};

/// The files that make up the C ABI.
const ABI: [&str; 3] = ["src/exports.rs", "src/status.rs", "crates/keep/src/status.rs"];

fn main() {
    pg_amapi_headers::build(|headers| {
        write_bindings(bindings(headers))?;
        write_header()?;
        Ok(shim(headers).try_compile("pg_amapi_shim")?)
    });
}

fn bindings(headers: &Headers) -> bindgen::Builder {
    let functions = "amapi_shim_.*|CacheRegisterSyscacheCallback|DefineCustomBoolVariable|\
        err(start|code|msg|msg_internal|finish)|MemoryContext(Alloc|AllocExtended|Reset)|\
        OidFunctionCall0Coll|pfree|ReleaseSysCache|SearchSysCache1";
    let variables = "AMAPI_SHIM_.*|ALLOCSET_DEFAULT_INITSIZE|AMTYPE_INDEX|BTMaxStrategyNumber|(BTREE|HASH|GIST|GIN|SPGIST|BRIN)_AM_OID|\
        (Current|Top)MemoryContext|ERROR|PANIC|F_(BT|HASH|GIST|GIN|SPG|BRIN)HANDLER";
    let types = "IndexAmRoutine|FormData_pg_(am|opclass)|FunctionCallInfo|MemoryContextMethodID|\
        SysCacheIdentifier";
    headers
        .bindgen()
        .header("src/shim.h")
        .allowlist_function(functions)
        .allowlist_var(variables)
        .allowlist_type(types)
}

fn write_header() -> Result {
    println!("cargo::rerun-if-changed=cbindgen.toml");
    let mut header =
        cbindgen::Builder::new().with_config(cbindgen::Config::from_file("cbindgen.toml")?);
    for file in ABI {
        println!("cargo::rerun-if-changed={file}");
        header = header.with_src(file);
    }
    header.generate()?.write_to_file(out_dir().join("pg_amapi.h"));
    Ok(())
}

fn shim(headers: &Headers) -> cc::Build {
    println!("cargo::rerun-if-changed=src/shim.c");
    let mut shim = headers.cc();
    shim.file("src/shim.c").include(out_dir());
    shim
}
