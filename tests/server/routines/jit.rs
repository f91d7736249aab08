//! JIT inlines from the server's bitcode, which has none for the library.

use crate::harness::on_both;

#[test]
#[ignore = "needs --with-llvm; the part `llvm` runs it"]
fn compiled_expressions_call_the_library() {
    on_both(|_, db| {
        db.run("set jit_above_cost = 0; set jit_inline_above_cost = 0; set jit_optimize_above_cost = 0");
        let query = "select bool_and(amvalidate(oid) and pg_indexam_has_property(opcmethod, 'can_order')) \
                     from pg_opclass where opcmethod = 403";
        assert!(db.ask(&format!("explain analyze {query}")).contains("Inlining true"));
        db.expect(query, "t");
    });
}
