//! Tells the crate whether the target server is PostgreSQL 18.

fn main() {
    println!("cargo::rustc-check-cfg=cfg(postgres_18)");
    if std::env::var("DEP_PG_SHIM_MAJOR").is_ok_and(|major| major == "18") {
        println!("cargo::rustc-cfg=postgres_18");
    }
}
