//! `pg_amapi.keep_memory` in a patched server. The logic is in `crates/keep`, for the module too.

mod exports;
mod feature;

pub use feature::FEATURE;

pub fn start() {
    if cfg!(hook = "pg_amapi_keep_poll") {
        pg_amapi_keep::connect();
    } else if cfg!(hook = "pg_amapi_keep_init") {
        // Release 0.1.0's patch lacks the calls, so such a server does as the module does.
        pg_amapi_hooks::install();
    }
}
