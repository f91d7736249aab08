//! Its rows of `pg_amapi_stats`, which docs/monitoring.md explains.

pg::counters! {
    FILLS = new(c"share_routines.fills");
    REFUSED_FILLS = new(c"share_routines.refused_fills");
    INVALIDATIONS = new(c"share_routines.invalidations");
    BYTES_LEAKED = level(c"share_routines.bytes_leaked");
    REFUSED_STRUCTS = new(c"share_routines.refused_structs");
}
