//! `pg_amapi.keep_memory` in a patched server. The logic is in `crates/keep`, for the module too.

mod exports;
mod feature;

pub use feature::FEATURE;

pub fn start() {
    if cfg!(hook = "pg_amapi_keep_query_end") {
        connect();
    }
}

fn connect() {
    // The timeout sets the latch by itself, and that leads to `pg_amapi_keep_wait`.
    extern "C" fn on_timeout() {}
    // SAFETY: The handler does nothing.
    unsafe { pg_amapi_keep::connect(on_timeout) }
}
