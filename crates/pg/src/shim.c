/*
 * shim.c
 *	  Functions for what PostgreSQL offers only as macros.
 */
#include "shim.h"

#include "utils/fmgrtab.h"
#if PG_VERSION_NUM >= 180000
#include "pgstat.h"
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
amapi_shim_create_context(void)
{
	return AllocSetContextCreate(TopMemoryContext, "pg_amapi handler", ALLOCSET_DEFAULT_SIZES);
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

#if PG_VERSION_NUM >= 180000
Size
amapi_shim_varsize(const void *value)
{
	return VARSIZE_ANY(value);
}

SMgrRelation
amapi_shim_storage(Relation relation)
{
	return RelationGetSmgr(relation);
}

TableScanDesc
amapi_shim_begin_bitmap_scan(Relation table, Snapshot snapshot)
{
	return table_beginscan_bm(table, snapshot, 0, NULL);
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

void
amapi_shim_count_search(Relation index)
{
	pgstat_count_index_scan(index);
}

TransactionId
amapi_shim_xmin(HeapTuple tuple)
{
	return HeapTupleHeaderGetXmin(tuple->t_data);
}

bool
amapi_shim_is_built_in(Oid function)
{
	return function <= fmgr_last_builtin_oid &&
		fmgr_builtin_oid_index[function] != InvalidOidBuiltinMapping;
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
