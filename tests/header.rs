//! The committed header is the one that cbindgen generates.

#[test]
fn the_header_has_not_drifted() {
    let generated = include_str!(concat!(env!("OUT_DIR"), "/pg_amapi.h"));
    assert!(generated == include_str!("../include/pg_amapi.h"), "run `cargo xtask header`");
}
