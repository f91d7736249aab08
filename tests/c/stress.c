/*
 * stress.c
 *	  Lookups in bulk, and under memory pressure.
 */
#include "postgres.h"

#include <malloc.h>
#include <sys/resource.h>

#include "access/amapi.h"
#include "fmgr.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

PG_MODULE_MAGIC;

/*
 * Looks an access method up this many times, with an invalidation before each
 * if asked, and returns how many of the lookups raised an error.
 */
PG_FUNCTION_INFO_V1(churn);
Datum
churn(PG_FUNCTION_ARGS)
{
	MemoryContext context = CurrentMemoryContext;
	volatile int errors = 0;

	for (volatile int i = 0; i < PG_GETARG_INT32(1); i++)
	{
		if (PG_GETARG_BOOL(2))
			CallSyscacheCallbacks(AMOID, 0);
		PG_TRY();
		{
			pfree(GetIndexAmRoutineByAmId(PG_GETARG_OID(0), false));
		}
		PG_CATCH();
		{
			MemoryContextSwitchTo(context);
			FlushErrorState();
			errors++;
		}
		PG_END_TRY();
	}
	PG_RETURN_INT32(errors);
}

/* The bytes that a thousand warm lookups allocate */
PG_FUNCTION_INFO_V1(allocated_by_lookups);
Datum
allocated_by_lookups(PG_FUNCTION_ARGS)
{
	Size		before;

	GetIndexAmRoutineByAmId(PG_GETARG_OID(0), false);
	before = MemoryContextMemAllocated(TopMemoryContext, true) + mallinfo2().uordblks;
	for (int i = 0; i < 1000; i++)
		GetIndexAmRoutineByAmId(PG_GETARG_OID(0), false);
	PG_RETURN_INT64(MemoryContextMemAllocated(TopMemoryContext, true) + mallinfo2().uordblks - before);
}

/* Finds a handler without a lookup, which fills only the server's own caches */
PG_FUNCTION_INFO_V1(find_handler);
Datum
find_handler(PG_FUNCTION_ARGS)
{
	FmgrInfo	handler;

	fmgr_info(PG_GETARG_OID(0), &handler);
	PG_RETURN_VOID();
}

/*
 * Looks up a range of OIDs while the process can get no more memory.  There
 * is room for one private copy, which is enough if it is asked to free them.
 */
PG_FUNCTION_INFO_V1(starve);
Datum
starve(PG_FUNCTION_ARGS)
{
	struct rlimit normal;
	struct rlimit none;
	void	  **volatile hoard = NULL;
	void	  **more;

	pfree(palloc(sizeof(IndexAmRoutine)));
	getrlimit(RLIMIT_AS, &normal);
	none = (struct rlimit) {0, normal.rlim_max};
	if (setrlimit(RLIMIT_AS, &none) != 0)
		elog(ERROR, "setrlimit failed: %m");
	while ((more = malloc(sizeof(void *))) != NULL)
	{
		*more = hoard;
		hoard = more;
	}

	PG_TRY();
	{
		for (Oid amoid = PG_GETARG_OID(0); amoid <= PG_GETARG_OID(1); amoid++)
		{
			IndexAmRoutine *routine = GetIndexAmRoutineByAmId(amoid, true);

			if (routine != NULL && PG_GETARG_BOOL(2))
				pfree(routine);
		}
	}
	PG_FINALLY();
	{
		setrlimit(RLIMIT_AS, &normal);
		while ((more = hoard) != NULL)
		{
			hoard = *more;
			free(more);
		}
	}
	PG_END_TRY();
	PG_RETURN_VOID();
}
