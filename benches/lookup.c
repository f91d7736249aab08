/*
 * lookup.c
 *	  Times GetIndexAmRoutineByAmId inside a backend, for `cargo xtask costs`.
 */
#include "pg_amapi.h"

#include "portability/instr_time.h"

PG_MODULE_MAGIC;

/* time_lookups(am, count, with_pfree) returns nanoseconds per lookup */
PG_FUNCTION_INFO_V1(time_lookups);
Datum
time_lookups(PG_FUNCTION_ARGS)
{
	Oid			amoid = PG_GETARG_OID(0);
	int			count = PG_GETARG_INT32(1);
	bool		with_pfree = PG_GETARG_BOOL(2);
	instr_time	start;
	instr_time	end;

	/* The server's own calls do not go through a PLT stub, so skip ours. */
	IndexAmRoutine *(*volatile lookup) (Oid, bool) = GetIndexAmRoutineByAmId;

	INSTR_TIME_SET_CURRENT(start);
	if (with_pfree)
	{
		for (int i = 0; i < count; i++)
			pfree(lookup(amoid, false));
	}
	else
	{
		for (int i = 0; i < count; i++)
			lookup(amoid, false);
	}
	INSTR_TIME_SET_CURRENT(end);
	INSTR_TIME_SUBTRACT(end, start);

	PG_RETURN_FLOAT8((double) INSTR_TIME_GET_NANOSEC(end) / count);
}
