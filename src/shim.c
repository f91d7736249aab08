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
	return AllocSetContextCreate(TopMemoryContext, "pg_amapi handler", ALLOCSET_DEFAULT_SIZES);
}

/* Calls a function with *running set, and clears that however it ends */
Datum
amapi_shim_call_flagged(Oid function, bool *running)
{
	volatile Datum result = 0;

	*running = true;
	PG_TRY();
	{
		result = OidFunctionCall0(function);
	}
	PG_FINALLY();
	{
		*running = false;
	}
	PG_END_TRY();

	return result;
}
