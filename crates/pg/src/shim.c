/*
 * shim.c
 *	  Functions for what PostgreSQL offers only as macros.
 */
#include "shim.h"

#include "utils/fmgrtab.h"
#if PG_VERSION_NUM >= 180000
#include "storage/aio_subsys.h"
#include "storage/condition_variable.h"
#endif

const Pg_magic_struct *
amapi_shim_magic(void)
{
#if PG_VERSION_NUM >= 180000
	static const Pg_magic_struct magic = PG_MODULE_MAGIC_DATA(.name = "pg_amapi",.version = VERSION);
#else
	static const Pg_magic_struct magic = PG_MODULE_MAGIC_DATA;
#endif

	return &magic;
}

Form_pg_attribute
amapi_shim_column(TupleDesc descriptor, int column)
{
	return TupleDescAttr(descriptor, column);
}

void *
amapi_shim_getstruct(HeapTuple tuple)
{
	return GETSTRUCT(tuple);
}

MemoryContext
amapi_shim_chunk_context(void *chunk)
{
	return GetMemoryChunkContext(chunk);
}

bool
amapi_shim_is_built_in(Oid function)
{
	return function <= fmgr_last_builtin_oid &&
		fmgr_builtin_oid_index[function] != InvalidOidBuiltinMapping;
}

bool
amapi_shim_walk(Node *node, bool (*walker) (Node *, void *), void *context)
{
	return expression_tree_walker(node, walker, context);
}

bool
amapi_shim_walk_query(Query *query, bool (*walker) (Node *, void *), int flags)
{
	return query_tree_walker(query, walker, NULL, flags);
}

/* Calls a function with *variable set to value, and restores that however it ends */
void
amapi_shim_call_with(void **variable, void *value, void (*function) (void *), void *argument)
{
	void	   *saved = *variable;

	*variable = value;
	PG_TRY();
	{
		function(argument);
	}
	PG_FINALLY();
	{
		*variable = saved;
	}
	PG_END_TRY();
}

/* Calls a function with *running set, and clears that however it ends */
Datum
amapi_shim_call_flagged(FmgrInfo *function, bool *running)
{
	volatile Datum result = 0;

	*running = true;
	PG_TRY();
	{
		result = FunctionCall0Coll(function, InvalidOid);
	}
	PG_FINALLY();
	{
		*running = false;
	}
	PG_END_TRY();

	return result;
}

Size
amapi_shim_varsize(const void *value)
{
	return VARSIZE_ANY(value);
}

TableScanDesc
amapi_shim_begin_scan(Relation table, Snapshot snapshot)
{
	return table_beginscan(table, snapshot, 0, NULL);
}

TupleTableSlot *
amapi_shim_project(ProjectionInfo *projection)
{
	return ExecProject(projection);
}

int
amapi_shim_compare(Datum a, bool a_is_null, Datum b, bool b_is_null, SortSupport order)
{
	return ApplySortComparator(a, a_is_null, b, b_is_null, order);
}

TransactionId
amapi_shim_xmin(HeapTuple tuple)
{
	return HeapTupleHeaderGetXmin(tuple->t_data);
}

#if PG_VERSION_NUM >= 180000
SMgrRelation
amapi_shim_storage(Relation relation)
{
	return RelationGetSmgr(relation);
}

Size
amapi_shim_array_offset(ArrayType *array)
{
	return ARR_DATA_OFFSET(array);
}

BTPageOpaque
amapi_shim_btree_opaque(Buffer buffer)
{
	return BTPageGetOpaque(BufferGetPage(buffer));
}

OffsetNumber
amapi_shim_last_offset(Buffer buffer)
{
	return PageGetMaxOffsetNumber(BufferGetPage(buffer));
}

Datum
amapi_shim_first_key(Relation index, Buffer buffer, OffsetNumber offset, bool *isnull)
{
	Page		page = BufferGetPage(buffer);
	IndexTuple	entry = (IndexTuple) PageGetItem(page, PageGetItemId(page, offset));

	return index_getattr(entry, 1, RelationGetDescr(index), isnull);
}

uint32
amapi_shim_fast_level(Relation index)
{
	Buffer		buffer = _bt_getbuf(index, BTREE_METAPAGE, BT_READ);
	uint32		level = BTPageGetMeta(BufferGetPage(buffer))->btm_fastlevel;

	_bt_relbuf(index, buffer);
	return level;
}

/*
 * Calls a function that only reads an index, and turns an error about the
 * index's pages or its file into a line of the log.
 *
 * A subtransaction cannot be used while a transaction commits, as in a deferred
 * trigger.  So this cleans up as an auxiliary process does after such an
 * error, which needs the caller to hold no lightweight lock.
 */
void
amapi_shim_try_reading(Relation index, void (*function) (void *), void *argument)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner callers = CurrentResourceOwner;
	ResourceOwner owner = ResourceOwnerCreate(callers, "pg_amapi measuring");
	uint32		holdoffs = InterruptHoldoffCount;
	volatile bool succeeded = true;

	CurrentResourceOwner = owner;
	PG_TRY();
	{
		function(argument);
	}
	PG_CATCH();
	{
		ErrorData  *error;

		CurrentResourceOwner = callers;
		if (ERRCODE_TO_CATEGORY(geterrcode()) != ERRCODE_INTERNAL_ERROR &&
			ERRCODE_TO_CATEGORY(geterrcode()) != ERRCODE_SYSTEM_ERROR)
			PG_RE_THROW();
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		InterruptHoldoffCount = holdoffs;
		LWLockReleaseAll();
		ConditionVariableCancelSleep();
		pgstat_report_wait_end();
		pgaio_error_cleanup();
		succeeded = false;

		ereport(LOG,
				(errcode(error->sqlerrcode),
				 errmsg("could not measure the key range of index \"%s\": %s",
						RelationGetRelationName(index), error->message),
				 errdetail("The index is searched as usual until it is vacuumed or rebuilt.")));
		FreeErrorData(error);
	}
	PG_END_TRY();
	CurrentResourceOwner = callers;

	ResourceOwnerRelease(owner, RESOURCE_RELEASE_BEFORE_LOCKS, succeeded, false);
	ResourceOwnerRelease(owner, RESOURCE_RELEASE_LOCKS, succeeded, false);
	ResourceOwnerRelease(owner, RESOURCE_RELEASE_AFTER_LOCKS, succeeded, false);
	ResourceOwnerDelete(owner);
}

void
amapi_shim_count_search(Relation index)
{
	pgstat_count_index_scan(index);
}

/* Calls a function, and forgets any error of its about a value, a name or a privilege */
void
amapi_shim_attempt(void (*function) (void *), void *argument)
{
	MemoryContext context = CurrentMemoryContext;
	uint32		holdoffs = InterruptHoldoffCount;

	PG_TRY();
	{
		function(argument);
	}
	PG_CATCH();
	{
		if (ERRCODE_TO_CATEGORY(geterrcode()) != ERRCODE_DATA_EXCEPTION &&
			geterrcode() != ERRCODE_FEATURE_NOT_SUPPORTED &&
			geterrcode() != ERRCODE_UNDEFINED_OBJECT &&
			geterrcode() != ERRCODE_INSUFFICIENT_PRIVILEGE)
			PG_RE_THROW();
		MemoryContextSwitchTo(context);
		InterruptHoldoffCount = holdoffs;
		FlushErrorState();
	}
	PG_END_TRY();
}
#endif
