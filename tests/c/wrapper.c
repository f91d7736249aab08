/*
 * wrapper.c
 *	  Extensions that put themselves in front of an index or of a plan's nodes,
 *	  or that keep state in fn_extra.
 */
#include "postgres.h"

#include "access/amapi.h"
#include "access/genam.h"
#include "access/relscan.h"
#include "catalog/pg_am_d.h"
#include "executor/executor.h"
#include "fmgr.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "tcop/pquery.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "varatt.h"

PG_MODULE_MAGIC;

static IndexAmRoutine inner;
static IndexAmRoutine outer;
static List *open_scans;

static IndexScanDesc
begin_scan(Relation index, int keys, int orderings)
{
	IndexScanDesc scan = inner.ambeginscan(index, keys, orderings);
	MemoryContext old = MemoryContextSwitchTo(TopMemoryContext);

	open_scans = lappend(open_scans, scan);
	MemoryContextSwitchTo(old);
	return scan;
}

static bool
next_entry(IndexScanDesc scan, ScanDirection direction)
{
	bool		found;

	if (!list_member_ptr(open_scans, scan))
		elog(ERROR, "asked to read a scan that it did not begin");
	found = inner.amgettuple(scan, direction);
	/* Unlike the built-in btree, it claims to be lossy. */
	scan->xs_recheck = true;
	return found;
}

static void
end_scan(IndexScanDesc scan)
{
	open_scans = list_delete_ptr(open_scans, scan);
	inner.amendscan(scan);
}

/*
 * Has a btree's scans go through functions that keep state for each.  These
 * are put into its own rd_indam, or else that is pointed at another struct.
 */
PG_FUNCTION_INFO_V1(wrap_index);
Datum
wrap_index(PG_FUNCTION_ARGS)
{
	Relation	index = index_open(PG_GETARG_OID(0), AccessShareLock);

	outer = inner = *index->rd_indam;
	outer.ambeginscan = begin_scan;
	outer.amgettuple = next_entry;
	outer.amendscan = end_scan;
	if (PG_GETARG_BOOL(1))
		*index->rd_indam = outer;
	else
		index->rd_indam = &outer;
	index_close(index, NoLock);
	PG_RETURN_VOID();
}

static bool
refuse_entry(Relation index, Datum *values, bool *isnull, ItemPointer row, Relation table,
			 IndexUniqueCheck check, bool unchanged, struct IndexInfo *info)
{
	elog(ERROR, "this index takes no entries");
}

static int64
fill_bitmap(IndexScanDesc scan, TIDBitmap *bitmap)
{
	return GetIndexAmRoutineByAmId(BTREE_AM_OID, false)->amgetbitmap(scan, bitmap);
}

/* Replaces only the function that fills an index, or the one that fills a bitmap */
PG_FUNCTION_INFO_V1(wrap_one);
Datum
wrap_one(PG_FUNCTION_ARGS)
{
	Relation	index = index_open(PG_GETARG_OID(0), AccessShareLock);

	if (PG_GETARG_BOOL(1))
		index->rd_indam->amgetbitmap = fill_bitmap;
	else
		index->rd_indam->aminsert = refuse_entry;
	index_close(index, AccessShareLock);
	PG_RETURN_VOID();
}

/* The scans that it has begun and not been asked to end */
PG_FUNCTION_INFO_V1(wrapped_scans);
Datum
wrapped_scans(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT32(list_length(open_scans));
}

static ExecProcNodeMtd wrapped[64];
static int	rows;
static bool call_again;

static TupleTableSlot *
count_rows(PlanState *node)
{
	TupleTableSlot *slot = wrapped[node->plan->plan_node_id] (node);

	if (!TupIsNull(slot))
	{
		rows++;
		return slot;
	}
	if (call_again)
	{
		slot = wrapped[node->plan->plan_node_id] (node);
		rows += TupIsNull(slot) ? 0 : 1000;
	}
	return NULL;
}

static bool
wrap_node(PlanState *node, void *context)
{
	if (node->plan->plan_node_id >= lengthof(wrapped))
		elog(ERROR, "too many nodes");
	if (IsA(node, IndexScanState) || IsA(node, BitmapHeapScanState) || IsA(node, SeqScanState))
	{
		wrapped[node->plan->plan_node_id] = node->ExecProcNodeReal;
		node->ExecProcNodeReal = count_rows;
	}
	return planstate_tree_walker(node, wrap_node, context);
}

static void
on_start(QueryDesc *query, int flags)
{
	standard_ExecutorStart(query, flags);
	wrap_node(query->planstate, NULL);
	ExecutorStart_hook = NULL;
}

/*
 * Stands in front of each scan of the next query, and if asked to, calls it once more when it is
 * exhausted.
 */
PG_FUNCTION_INFO_V1(wrap_nodes);
Datum
wrap_nodes(PG_FUNCTION_ARGS)
{
	rows = 0;
	call_again = PG_GETARG_BOOL(0);
	ExecutorStart_hook = on_start;
	PG_RETURN_VOID();
}

/* The rows that it saw, plus 1,000 for each that such a call gave */
PG_FUNCTION_INFO_V1(wrapped_rows);
Datum
wrapped_rows(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT32(rows);
}

/* How often this call site has been called, which it keeps in fn_extra */
PG_FUNCTION_INFO_V1(count_calls);
Datum
count_calls(PG_FUNCTION_ARGS)
{
	if (fcinfo->flinfo->fn_extra == NULL)
		fcinfo->flinfo->fn_extra = MemoryContextAllocZero(fcinfo->flinfo->fn_mcxt, sizeof(int));
	PG_RETURN_INT32(++*(int *) fcinfo->flinfo->fn_extra);
}

/* Its argument as text, in a buffer of this call site's that the next call overwrites */
PG_FUNCTION_INFO_V1(buffered_text);
Datum
buffered_text(PG_FUNCTION_ARGS)
{
	text	   *buffer = fcinfo->flinfo->fn_extra;

	if (buffer == NULL)
		buffer = fcinfo->flinfo->fn_extra = MemoryContextAlloc(fcinfo->flinfo->fn_mcxt, 32);
	SET_VARSIZE(buffer, VARHDRSZ + sprintf(VARDATA(buffer), "%d", PG_GETARG_INT32(0)));
	PG_RETURN_TEXT_P(buffer);
}

/* How many pins a table's descriptor has */
PG_FUNCTION_INFO_V1(descriptor_pins);
Datum
descriptor_pins(PG_FUNCTION_ARGS)
{
	Relation	table = RelationIdGetRelation(PG_GETARG_OID(0));
	int			pins = table->rd_att->tdrefcount;

	RelationClose(table);
	PG_RETURN_INT32(pins);
}

/* The table of the column that it is called on */
PG_FUNCTION_INFO_V1(table_of);
Datum
table_of(PG_FUNCTION_ARGS)
{
	FuncExpr   *call = castNode(FuncExpr, fcinfo->flinfo->fn_expr);
	List	   *tables = ActivePortal->queryDesc->plannedstmt->rtable;

	PG_RETURN_OID(rt_fetch(linitial_node(Var, call->args)->varno, tables)->relid);
}
