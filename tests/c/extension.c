/*
 * extension.c
 *	  What extensions built for stock PostgreSQL do with the struct.
 */
#include "postgres.h"

#include "access/amapi.h"
#include "access/genam.h"
#include "access/relation.h"
#include "catalog/pg_am.h"
#include "commands/defrem.h"
#include "executor/spi.h"
#include "fmgr.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/rel.h"

PG_MODULE_MAGIC;

static const char *
setting(const char *name)
{
	const char *value = GetConfigOption(name, true, false);

	return value ? value : "";
}

/*
 * Edits btree's struct and returns it.  The setting test.mode says what else
 * it does, and test.argument is that mode's argument.
 */
PG_FUNCTION_INFO_V1(moody_handler);
Datum
moody_handler(PG_FUNCTION_ARGS)
{
	static IndexAmRoutine fixed;
	static Oid	calls;
	const char *mode = setting("test.mode");
	const char *argument = setting("test.argument");
	IndexAmRoutine *routine = GetIndexAmRoutineByAmId(BTREE_AM_OID, false);

	routine->amstrategies = 50;

	if (strcmp(mode, "strategies") == 0)
		routine->amstrategies = atoi(argument);
	else if (strcmp(mode, "null") == 0)
		routine = NULL;
	else if (strcmp(mode, "sql_null") == 0)
		PG_RETURN_NULL();
	else if (strcmp(mode, "wrong_node") == 0)
		routine->type = T_List;
	else if (strcmp(mode, "error") == 0)
		elog(ERROR, "the handler gives up");
	else if (strcmp(mode, "no_validate") == 0)
		routine->amvalidate = NULL;
	else if (strcmp(mode, "fickle") == 0)
		routine->amkeytype = ++calls;
	else if (strcmp(mode, "dirty_padding") == 0)
		((char *) &routine->ambuild)[-1] = ++calls;
	else if (strcmp(mode, "leak") == 0)
		palloc0(10000);
	else if (strcmp(mode, "static") == 0)
	{
		fixed = *GetIndexAmRoutine(atoi(argument));
		routine = &fixed;
	}
	else if (strcmp(mode, "wrap") == 0)
	{
		routine = GetIndexAmRoutineByAmId(get_index_am_oid(argument, false), false);
		routine->amstrategies += 100;
		/* The inner handler is done, but this one is not. */
		GetIndexAmRoutineByAmId(HASH_AM_OID, false)->amstrategies = 0;
	}
	else if (strcmp(mode, "query") == 0)
	{
		SPI_connect();
		SPI_execute(argument, true, 0);
		SPI_finish();
	}
	PG_RETURN_POINTER(routine);
}

/*
 * Gives each function that is declared with it an answer of its own.  In the
 * mode "static" it uses no memory up.
 */
PG_FUNCTION_INFO_V1(numbered_handler);
Datum
numbered_handler(PG_FUNCTION_ARGS)
{
	static IndexAmRoutine fixed;
	IndexAmRoutine *routine = GetIndexAmRoutineByAmId(BTREE_AM_OID, false);

	routine->amstrategies = (uint16) fcinfo->flinfo->fn_oid;
	if (strcmp(setting("test.mode"), "static") == 0)
	{
		fixed = *routine;
		pfree(routine);
		routine = &fixed;
	}
	PG_RETURN_POINTER(routine);
}

/* Frees one lookup's result this many times */
PG_FUNCTION_INFO_V1(free_result);
Datum
free_result(PG_FUNCTION_ARGS)
{
	IndexAmRoutine *routine = GetIndexAmRoutineByAmId(PG_GETARG_OID(0), false);

	for (int i = 0; i < PG_GETARG_INT32(1); i++)
		pfree(routine);
	PG_RETURN_INT32(GetIndexAmRoutineByAmId(PG_GETARG_OID(0), false)->amstrategies);
}

#define CHECK(condition) \
	do { if (!(condition)) elog(ERROR, "failed: %s", #condition); } while (0)

/* Treats lookups' results as the palloc chunks that they are on stock */
PG_FUNCTION_INFO_V1(use_as_chunk);
Datum
use_as_chunk(PG_FUNCTION_ARGS)
{
	Oid			amoid = PG_GETARG_OID(0);
	IndexAmRoutine *routine = GetIndexAmRoutineByAmId(amoid, false);
	IndexAmRoutine original = *routine;
	MemoryContext context = GetMemoryChunkContext(routine);

	CHECK(MemoryContextIsValid(context));
	pfree(MemoryContextAlloc(context, 100));
	CHECK(GetMemoryChunkSpace(routine) >= sizeof(IndexAmRoutine));

	routine = repalloc0(routine, sizeof(IndexAmRoutine), 10000);
	CHECK(GetMemoryChunkContext(routine) == context);
	CHECK(memcmp(routine, &original, sizeof(IndexAmRoutine)) == 0);
	routine->amstrategies++;
	pfree(routine);

	routine = repalloc_extended(GetIndexAmRoutineByAmId(amoid, false), sizeof(NodeTag), MCXT_ALLOC_NO_OOM);
	CHECK(IsA(routine, IndexAmRoutine));
	pfree(routine);

	PG_RETURN_BOOL(GetIndexAmRoutineByAmId(amoid, false)->amstrategies == original.amstrategies);
}

/* Writes to a lookup's result, and returns what the next lookup sees */
PG_FUNCTION_INFO_V1(scribble);
Datum
scribble(PG_FUNCTION_ARGS)
{
	GetIndexAmRoutineByAmId(PG_GETARG_OID(0), false)->amstrategies = 999;
	PG_RETURN_INT32(GetIndexAmRoutineByAmId(PG_GETARG_OID(0), false)->amstrategies);
}

/* Clears one index's ampredlocks in place, and returns what it was */
PG_FUNCTION_INFO_V1(clear_predlocks);
Datum
clear_predlocks(PG_FUNCTION_ARGS)
{
	Relation	index = index_open(PG_GETARG_OID(0), AccessShareLock);
	bool		before = index->rd_indam->ampredlocks;

	index->rd_indam->ampredlocks = false;
	index_close(index, NoLock);
	PG_RETURN_BOOL(before);
}

/* Opens a relation, and forgets to close it */
PG_FUNCTION_INFO_V1(leak_relation);
Datum
leak_relation(PG_FUNCTION_ARGS)
{
	relation_open(PG_GETARG_OID(0), AccessShareLock);
	PG_RETURN_VOID();
}

/*
 * Leaves an index's rd_indam pointing at a struct that was never palloc'd, and
 * if asked to, frees the one that it had.
 */
PG_FUNCTION_INFO_V1(replace_indam);
Datum
replace_indam(PG_FUNCTION_ARGS)
{
	static IndexAmRoutine own;
	Relation	index = index_open(PG_GETARG_OID(0), AccessShareLock);

	own = *index->rd_indam;
	if (PG_GETARG_BOOL(1))
		pfree(index->rd_indam);
	index->rd_indam = &own;
	index_close(index, AccessShareLock);
	PG_RETURN_VOID();
}
