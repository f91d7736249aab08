//! Generates the bindings.

fn main() {
    pg_amapi_headers::build(|headers| {
        let functions = "DefineCustomIntVariable|enable_timeout_at|get_timeout_active|\
            GetCurrentTimestamp|MemoryContextMemAllocated|RegisterTimeout";
        let variables = "GUC_UNIT_KB|MessageContext|MyBackendType";
        let bindings = headers.bindgen().header("src/sys.h");
        pg_amapi_headers::write_bindings(
            bindings.allowlist_function(functions).allowlist_var(variables),
        )
    });
}
