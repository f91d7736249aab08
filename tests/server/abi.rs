//! All that an extension binary has compiled in is the same on the patched server.

use std::collections::HashSet;

use testbed::{project_dir, series};

use crate::harness::Build;

/// The structs that have more fields at their end, and the file that allocates each. No extension does,
/// and nothing has an array of one.
const LONGER: [(&str, &str); 10] = [
    ("AppendState", "executor/nodeAppend.c"),
    ("CachedPlanSource", "utils/cache/plancache.c"),
    ("EState", "executor/execUtils.c"),
    ("IndexOnlyScanState", "executor/nodeIndexonlyscan.c"),
    ("IndexScanDescData", "access/index/genam.c"),
    ("IndexScanState", "executor/nodeIndexscan.c"),
    ("MergeAppendState", "executor/nodeMergeAppend.c"),
    ("PortalData", "utils/mmgr/portalmem.c"),
    ("RelationData", "utils/cache/relcache.c"),
    ("SMgrRelationData", "storage/smgr/smgr.c"),
];

/// bindgen's account of the headers that the series changes and of those that the library reads: each
/// field, offset, size, constant and signature, in pieces that end before a struct does.
fn bindings(build: Build) -> String {
    let dir = build.prefix().join("include/server");
    let changed = series::all().unwrap().into_iter().flat_map(|patch| patch.files().unwrap());
    let changed = changed.filter_map(|file| Some(dir.join(file.strip_prefix("src/include/")?)));
    let headers = [project_dir().join("crates/pg/src/shim.h")].into_iter().chain(changed);
    let includes: String =
        headers.filter(|it| it.exists()).map(|it| format!("#include {it:?}\n")).collect();
    let builder = bindgen::builder().header_contents("all.h", &includes);
    let builder = builder.clang_arg(format!("-I{}", dir.display())).clang_arg("-D_GNU_SOURCE");
    let builder =
        builder.clang_arg("-Wno-ignored-attributes").generate_comments(false).derive_debug(false);
    builder.formatter(bindgen::Formatter::None).generate().unwrap().to_string()
}

/// The pieces of `stock` that `patched` has nothing like.
fn changes<'a>(stock: &'a str, patched: &str) -> Vec<&'a str> {
    let same: HashSet<_> = patched.split([';', '}']).collect();
    let is_kept = |piece: &str| {
        let is_size = |(name, _): &(&str, _)| piece.contains(&format!("\"Size of {name}\""));
        // More may follow a struct's last field. Whether it may grow is told by its size.
        same.contains(piece)
            || LONGER.iter().any(is_size)
            || (piece.ends_with(", ") && patched.contains(piece))
    };
    stock.split([';', '}']).filter(|piece| !is_kept(piece)).collect()
}

#[test]
#[cfg_attr(feature = "test-assertions", ignore = "starts no server")]
fn no_offset_constant_or_signature_has_changed() {
    let [stock, patched] = Build::BOTH.map(bindings);
    assert_eq!(changes(&stock, &patched), [""; 0]);
    // The comparison can fail.
    for (old, new) in [
        ("pub rd_refcnt :", "pub inserted : bool , pub rd_refcnt :"),
        ("pub fn GetCachedPlan (", "pub fn GetCachedPlan (more : bool , "),
        ("pub const CURSOR_OPT_HOLD : u32 = ", "pub const CURSOR_OPT_HOLD : u32 = 1"),
        ("size_of :: < PlannedStmt > () - ", "size_of :: < PlannedStmt > () - 1"),
    ] {
        assert_eq!(changes(&stock, &patched.replace(old, new)).len(), 1, "{old}");
    }
}

/// By default, make does not know which headers an object depends on. So in a tree that was built before
/// it was patched, a file that the series left alone would allocate the struct's old size.
#[test]
#[cfg_attr(feature = "test-assertions", ignore = "starts no server")]
fn the_series_changes_each_file_that_allocates_a_longer_struct() {
    let changed: Vec<_> =
        series::all().unwrap().iter().flat_map(|it| it.files().unwrap()).collect();
    for (name, file) in LONGER {
        assert!(changed.contains(&format!("src/backend/{file}")), "{name}");
    }
}
