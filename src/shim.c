/*
 * shim.c
 *	  Functions for what PostgreSQL offers only as macros.
 */
#include "shim.h"

/*
 * The generated header meets the server's own declarations here, so a build
 * fails if one signature differs.
 */
#include "pg_amapi.h"
#include "utils/fmgrprotos.h"
#if __has_include("utils/pg_amapi_hooks.h")
#include "utils/pg_amapi_hooks.h"
#endif

void *
amapi_shim_getstruct(HeapTuple tuple)
{
	return GETSTRUCT(tuple);
}

MemoryContext
amapi_shim_create_context(void)
{
	return AllocSetContextCreate(TopMemoryContext, "pg_amapi handler", ALLOCSET_SMALL_SIZES);
}

Datum
amapi_shim_call_finally(Oid function, void (*finally) (void))
{
	volatile Datum result = 0;

	PG_TRY();
	{
		result = OidFunctionCall0(function);
	}
	PG_FINALLY();
	{
		finally();
	}
	PG_END_TRY();

	return result;
}
