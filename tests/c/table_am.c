/*
 * table_am.c
 *	  A table access method that is the heap, but counts the calls that a
 *	  shortcut for the heap would leave out.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "fmgr.h"
#include "utils/builtins.h"

PG_MODULE_MAGIC;

static int	sizes;
static int	fetches_begun;
static int	scans_ended;

static uint64
count_size(Relation table, ForkNumber fork)
{
	sizes++;
	return GetHeapamTableAmRoutine()->relation_size(table, fork);
}

static IndexFetchTableData *
count_fetch_begin(Relation table)
{
	fetches_begun++;
	return GetHeapamTableAmRoutine()->index_fetch_begin(table);
}

static void
count_scan_end(TableScanDesc scan)
{
	scans_ended++;
	GetHeapamTableAmRoutine()->scan_end(scan);
}

PG_FUNCTION_INFO_V1(counting_handler);
Datum
counting_handler(PG_FUNCTION_ARGS)
{
	static TableAmRoutine routine;

	routine = *GetHeapamTableAmRoutine();
	routine.relation_size = count_size;
	routine.index_fetch_begin = count_fetch_begin;
	routine.scan_end = count_scan_end;
	PG_RETURN_POINTER(&routine);
}

/* The three counts since the last call */
PG_FUNCTION_INFO_V1(counted_calls);
Datum
counted_calls(PG_FUNCTION_ARGS)
{
	char	   *counts = psprintf("%d %d %d", sizes, fetches_begun, scans_ended);

	sizes = fetches_begun = scans_ended = 0;
	PG_RETURN_TEXT_P(cstring_to_text(counts));
}
