/*
 * shim.h
 *	  What bindgen reads.  Its allowlist is the headers named here.
 */
#ifndef PG_AMAPI_SHIM_H
#define PG_AMAPI_SHIM_H

#include "postgres.h"

#include "access/amapi.h"
#include "access/attmap.h"
#include "access/genam.h"
#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/itup.h"
#include "access/nbtree.h"
#include "access/parallel.h"
#include "access/relation.h"
#include "access/relscan.h"
#include "access/skey.h"
#include "access/stratnum.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/transam.h"
#include "access/tupdesc.h"
#include "access/visibilitymap.h"
#include "access/visibilitymapdefs.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/index.h"
#include "catalog/objectaccess.h"
#include "catalog/partition.h"
#include "catalog/pg_am.h"
#include "catalog/pg_am_d.h"
#include "catalog/pg_authid_d.h"
#include "catalog/pg_class.h"
#include "catalog/pg_class_d.h"
#include "catalog/pg_index.h"
#include "catalog/pg_index_d.h"
#include "catalog/pg_language_d.h"
#include "catalog/pg_opclass.h"
#include "catalog/pg_opfamily_d.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_proc_d.h"
#include "catalog/pg_statistic.h"
#include "catalog/pg_statistic_d.h"
#include "catalog/pg_type_d.h"
#include "commands/defrem.h"
#include "commands/explain.h"
#include "datatype/timestamp.h"
#include "executor/execPartition.h"
#include "executor/executor.h"
#include "executor/instrument.h"
#include "executor/nodeIndexscan.h"
#include "executor/tuptable.h"
#include "fmgr.h"
#include "funcapi.h"
#include "jit/jit.h"
#include "lib/binaryheap.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "nodes/bitmapset.h"
#include "nodes/execnodes.h"
#include "nodes/extensible.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/nodes.h"
#include "nodes/parsenodes.h"
#include "nodes/pathnodes.h"
#include "nodes/pg_list.h"
#include "nodes/plannodes.h"
#include "nodes/primnodes.h"
#include "nodes/readfuncs.h"
#include "nodes/tidbitmap.h"
#include "optimizer/appendinfo.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"
#include "optimizer/planner.h"
#include "optimizer/restrictinfo.h"
#include "partitioning/partbounds.h"
#include "partitioning/partdesc.h"
#include "partitioning/partprune.h"
#include "pgstat.h"
#include "pgtime.h"
#include "port.h"
#include "rewrite/rewriteManip.h"
#include "rewrite/rowsecurity.h"
#include "storage/bufmgr.h"
#include "storage/ipc.h"
#include "storage/lmgr.h"
#include "storage/lock.h"
#include "storage/lockdefs.h"
#include "storage/lwlock.h"
#include "storage/predicate.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "storage/shmem.h"
#include "storage/smgr.h"
#include "tcop/pquery.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/elog.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/palloc.h"
#include "utils/partcache.h"
#include "utils/plancache.h"
#include "utils/portal.h"
#include "utils/rel.h"
#include "utils/relcache.h"
#include "utils/resowner.h"
#include "utils/rls.h"
#include "utils/ruleutils.h"
#include "utils/selfuncs.h"
#include "utils/snapmgr.h"
#include "utils/sortsupport.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"
#include "utils/tuplesort.h"
#include "utils/tuplestore.h"
#include "utils/typcache.h"
#include "utils/wait_event.h"

/* A partitioning strategy is a char in 15, and an enum from 16 on */
static const unsigned char AMAPI_SHIM_STRATEGY_HASH = PARTITION_STRATEGY_HASH;
static const unsigned char AMAPI_SHIM_STRATEGY_LIST = PARTITION_STRATEGY_LIST;
static const unsigned char AMAPI_SHIM_STRATEGY_RANGE = PARTITION_STRATEGY_RANGE;

/* For the features that are PostgreSQL 18's alone */
#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#include "storage/procnumber.h"
#include "utils/injection_point.h"
#include "utils/memutils_internal.h"

#ifdef USE_INJECTION_POINTS
static const bool AMAPI_SHIM_INJECTION_POINTS = true;
#else
static const bool AMAPI_SHIM_INJECTION_POINTS = false;
#endif

extern SMgrRelation amapi_shim_storage(Relation relation);
extern Size amapi_shim_array_offset(ArrayType *array);
extern BTPageOpaque amapi_shim_btree_opaque(Buffer buffer);
extern OffsetNumber amapi_shim_last_offset(Buffer buffer);
extern Datum amapi_shim_first_key(Relation index, Buffer buffer, OffsetNumber offset, bool *isnull);
extern uint32 amapi_shim_fast_level(Relation index);
extern void amapi_shim_try_reading(Relation index, void (*function) (void *), void *argument);
extern void amapi_shim_count_search(Relation index);
extern void amapi_shim_attempt(void (*function) (void *), void *argument);
#endif

/*
 * Only PqCommMethods is wanted here.  Port would need the headers of Kerberos
 * and OpenSSL, which packages of the server's headers may not bring, so it is
 * read without them and bound as an opaque type.  Keep this include last.
 */
#undef ENABLE_GSS
#undef USE_OPENSSL
#include "libpq/libpq.h"

static const int AMAPI_SHIM_DATATYPE_MISMATCH = ERRCODE_DATATYPE_MISMATCH;
static const int AMAPI_SHIM_NOT_IN_PREREQUISITE_STATE = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE;
static const uint32 AMAPI_SHIM_CLIENT_READ = WAIT_EVENT_CLIENT_READ;
#ifdef EXEC_FLAG_EXPLAIN_GENERIC
static const int AMAPI_SHIM_EXPLAIN_GENERIC = EXEC_FLAG_EXPLAIN_GENERIC;
#else
static const int AMAPI_SHIM_EXPLAIN_GENERIC = 0;
#endif

/* How far a bitmap heap scan has come in one bitmap */
typedef struct BitmapWalk BitmapWalk;

extern const Pg_magic_struct *amapi_shim_magic(void);
extern void *amapi_shim_getstruct(HeapTuple tuple);
extern Form_pg_attribute amapi_shim_column(TupleDesc descriptor, int column);
extern MemoryContext amapi_shim_chunk_context(void *chunk);
extern bool amapi_shim_is_built_in(Oid function);
extern bool amapi_shim_walk(Node *node, bool (*walker) (Node *, void *), void *context);
extern bool amapi_shim_walk_query(Query *query, bool (*walker) (Node *, void *), int flags);
extern void amapi_shim_call_with(void **variable, void *value, void (*function) (void *), void *argument);
extern Datum amapi_shim_call_flagged(FmgrInfo *function, bool *running);
extern Size amapi_shim_varsize(const void *value);
extern TransactionId amapi_shim_xmin(HeapTuple tuple);
extern TupleTableSlot *amapi_shim_project(ProjectionInfo *projection);
extern int	amapi_shim_compare(Datum a, bool a_is_null, Datum b, bool b_is_null, SortSupport order);
extern TableScanDesc amapi_shim_begin_scan(Relation table, Snapshot snapshot);
extern TableScanDesc amapi_shim_begin_bitmap_scan(Relation table, Snapshot snapshot);
extern IndexScanDesc amapi_shim_begin_index_scan(Relation table, Relation index, Snapshot snapshot, int nkeys);
extern IndexScanDesc amapi_shim_begin_bitmap_index_scan(Relation index, Snapshot snapshot, int nkeys);
extern BitmapWalk *amapi_shim_begin_bitmap(TableScanDesc scan, TIDBitmap *bitmap);
extern bool amapi_shim_next_in_bitmap(BitmapWalk *walk, TupleTableSlot *slot, bool *recheck);
extern void amapi_shim_end_bitmap(BitmapWalk *walk);
extern LockAcquireResult amapi_shim_lock(Oid relation, LOCKMODE mode, LOCALLOCK **local);
extern LocalTransactionId amapi_shim_local_xid(void);
extern AttrMap *amapi_shim_map_by_name(TupleDesc in, TupleDesc out);
extern bool amapi_shim_walk_states(PlanState *node, bool (*walker) (PlanState *, void *));
extern int	amapi_shim_pathkey_strategy(const PathKey *pathkey);
extern Bitmapset *amapi_shim_not_null_columns(const RelOptInfo *rel);
extern void amapi_shim_forget_not_null(RelOptInfo *rel);
extern bool amapi_shim_may_see_column(PlannerInfo *root, RelOptInfo *rel, AttrNumber column);
extern PartitionPruneInfo *amapi_shim_make_pruneinfo(PlannerInfo *root, RelOptInfo *rel, List *paths, List *quals);

#endif							/* PG_AMAPI_SHIM_H */
