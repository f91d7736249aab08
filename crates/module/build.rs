//! Generates the bindings from the server's headers and ours, and compiles the magic block.

fn main() {
    pg_amapi_headers::build(|headers| {
        let functions = "amapi_module_magic|cstring_to_text|err(start|code|msg|hint|finish)|\
            get_call_result_type|BlessTupleDesc|HandleCatchupInterrupt|heap_form_tuple|\
            HeapTupleHeaderGetDatum|RegisterXactCallback|standard_ExecutorEnd";
        let variables = "AMAPI_MODULE_.*|debug_query_string|ERROR|PANIC|ExecutorEnd_hook|PG_AMAPI_ABI_VERSION|\
            process_shared_preload_libraries_in_progress";
        let bindings = headers
            .bindgen()
            .header("src/shim.h")
            .clang_arg("-I../../include")
            .allowlist_function(functions)
            .allowlist_var(variables)
            .allowlist_type("Pg_finfo_record|PgAmapi(Table|Am)Status");
        pg_amapi_headers::write_bindings(bindings)?;

        println!("cargo::rerun-if-changed=src/shim.c");
        let version = format!("\"{}\"", env!("CARGO_PKG_VERSION"));
        let mut shim = headers.cc();
        shim.file("src/shim.c").include("../../include").define("VERSION", &*version);
        Ok(shim.try_compile("pg_amapi_module_shim")?)
    });
}
