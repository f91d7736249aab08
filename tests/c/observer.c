/*
 * observer.c
 *	  What other extensions see of a query, and ways to make two servers act alike.
 */
#include "postgres.h"

#include <sys/resource.h>

#include "access/gist.h"
#include "access/transam.h"
#include "catalog/objectaccess.h"
#include "executor/executor.h"
#include "executor/spi.h"
#include "fmgr.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

PG_MODULE_MAGIC;

static StringInfoData seen;

static bool
describe_node(PlanState *node, void *context)
{
	TupleDesc	result = ExecGetResultType(node);
	bool		fixed;
	const TupleTableSlotOps *slot = ExecGetResultSlotOps(node, &fixed);

	appendStringInfo(&seen, "(%d %d %d %d", nodeTag(node), result ? result->natts : -1,
					 slot == &TTSOpsVirtual, fixed);
	if (IsA(node, IndexScanState))
	{
		IndexScanState *scan = (IndexScanState *) node;

		appendStringInfo(&seen, " %s %s %d %d %d",
						 RelationGetRelationName(scan->ss.ss_currentRelation),
						 RelationGetRelationName(scan->iss_RelationDesc), scan->iss_NumScanKeys,
						 TupIsNull(scan->ss.ss_ScanTupleSlot), (int) scan->iss_Instrument.nsearches);
	}
	planstate_tree_walker(node, describe_node, context);
	appendStringInfoChar(&seen, ')');
	return false;
}

static void
on_start(QueryDesc *query, int flags)
{
	standard_ExecutorStart(query, flags);
	describe_node(query->planstate, NULL);
}

static void
on_end(QueryDesc *query)
{
	describe_node(query->planstate, NULL);
	standard_ExecutorEnd(query);
}

static void
on_access(ObjectAccessType access, Oid catalog, Oid object, int column, void *argument)
{
	if (access == OAT_FUNCTION_EXECUTE)
		appendStringInfo(&seen, "%s ", get_func_name(object));
}

/* Returns what was seen since the last call, and from now on watches plans or functions */
PG_FUNCTION_INFO_V1(observe);
Datum
observe(PG_FUNCTION_ARGS)
{
	text	   *result = cstring_to_text(seen.data ? seen.data : "");
	MemoryContext old = MemoryContextSwitchTo(TopMemoryContext);

	initStringInfo(&seen);
	MemoryContextSwitchTo(old);
	ExecutorStart_hook = PG_GETARG_BOOL(0) ? on_start : NULL;
	ExecutorEnd_hook = PG_GETARG_BOOL(0) ? on_end : NULL;
	object_access_hook = PG_GETARG_BOOL(1) ? on_access : NULL;
	PG_RETURN_TEXT_P(result);
}

/*
 * A GiST penalty that never ties.  GiST breaks ties at random, and a seed would
 * not keep two servers alike: a contended spinlock draws a number too, and with
 * assertions so does each new entry of a catalog cache.
 */
PG_FUNCTION_INFO_V1(penalty_by_position);
Datum
penalty_by_position(PG_FUNCTION_ARGS)
{
	GISTENTRY  *subtree = (GISTENTRY *) PG_GETARG_POINTER(0);
	float	   *penalty = (float *) PG_GETARG_POINTER(2);

	*penalty = subtree->offset;
	PG_RETURN_POINTER(penalty);
}

PG_FUNCTION_INFO_V1(set_next_oid);
Datum
set_next_oid(PG_FUNCTION_ARGS)
{
	TransamVariables->nextOid = PG_GETARG_OID(0);
	PG_RETURN_VOID();
}

/* Makes writes past this offset fail, as a full disk would */
PG_FUNCTION_INFO_V1(limit_file_size);
Datum
limit_file_size(PG_FUNCTION_ARGS)
{
	struct rlimit limit = {PG_GETARG_INT64(0), RLIM_INFINITY};

	if (setrlimit(RLIMIT_FSIZE, &limit) != 0)
		elog(ERROR, "setrlimit failed: %m");
	PG_RETURN_VOID();
}

/* How many rows a query finds with a snapshot that sees every version */
PG_FUNCTION_INFO_V1(count_any);
Datum
count_any(PG_FUNCTION_ARGS)
{
	uint64		rows;

	SPI_connect();
	SPI_execute_snapshot(SPI_prepare(text_to_cstring(PG_GETARG_TEXT_PP(0)), 0, NULL),
						 NULL, NULL, SnapshotAny, InvalidSnapshot, true, false, 0);
	rows = SPI_processed;
	SPI_finish();
	PG_RETURN_INT64(rows);
}
