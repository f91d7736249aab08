/*
 * conformance.c
 *	  The C ABI, called through the generated header and exposed to SQL.
 */
#include "pg_amapi.h"

#include "access/genam.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/rel.h"

PG_MODULE_MAGIC;

/*
 * The first offset at which a lookup differs from what the handler itself
 * returns, or NULL.  These handlers zero their padding, so comparing bytes
 * covers every field without listing them.
 */
PG_FUNCTION_INFO_V1(first_difference);
Datum
first_difference(PG_FUNCTION_ARGS)
{
	const char *by_am = (char *) GetIndexAmRoutineByAmId(PG_GETARG_OID(0), false);
	const char *by_handler = (char *) GetIndexAmRoutine(PG_GETARG_OID(1));
	const char *direct = DatumGetPointer(OidFunctionCall0(PG_GETARG_OID(1)));

	for (int i = 0; i < sizeof(IndexAmRoutine); i++)
	{
		if (by_am[i] != direct[i] || by_handler[i] != direct[i])
			PG_RETURN_INT32(i);
	}
	PG_RETURN_NULL();
}

/* Two fields that tell the tests' access methods apart, or NULL */
PG_FUNCTION_INFO_V1(describe);
Datum
describe(PG_FUNCTION_ARGS)
{
	IndexAmRoutine *routine = GetIndexAmRoutineByAmId(PG_GETARG_OID(0), PG_GETARG_BOOL(1));

	if (routine == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(psprintf("%d/%d", routine->amstrategies, routine->amsupport)));
}

/* Whether lookups of both kinds, made twice, give one pointer */
PG_FUNCTION_INFO_V1(one_pointer);
Datum
one_pointer(PG_FUNCTION_ARGS)
{
	IndexAmRoutine *first = GetIndexAmRoutineByAmId(PG_GETARG_OID(0), false);

	PG_RETURN_BOOL(first == GetIndexAmRoutineByAmId(PG_GETARG_OID(0), false) &&
				   first == GetIndexAmRoutine(PG_GETARG_OID(1)));
}

PG_FUNCTION_INFO_V1(by_handler);
Datum
by_handler(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT32(GetIndexAmRoutine(PG_GETARG_OID(0))->amstrategies);
}

/* Whether an index's rd_indam is what a lookup gives, or a copy of its own */
PG_FUNCTION_INFO_V1(indam_home);
Datum
indam_home(PG_FUNCTION_ARGS)
{
	Relation	index = index_open(PG_GETARG_OID(0), AccessShareLock);
	IndexAmRoutine *looked_up = GetIndexAmRoutine(index->rd_amhandler);
	const char *home = "different";

	if (index->rd_indam == looked_up)
		home = "shared";
	else if (index->rd_indam->amstrategies == looked_up->amstrategies &&
			 index->rd_indam->ambuild == looked_up->ambuild)
		home = "own";
	index_close(index, AccessShareLock);
	PG_RETURN_TEXT_P(cstring_to_text(home));
}

PG_FUNCTION_INFO_V1(to_cmptype);
Datum
to_cmptype(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT32(IndexAmTranslateStrategy(PG_GETARG_INT32(0), PG_GETARG_OID(1),
											 PG_GETARG_OID(2), PG_GETARG_BOOL(3)));
}

PG_FUNCTION_INFO_V1(to_strategy);
Datum
to_strategy(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT32(IndexAmTranslateCompareType(PG_GETARG_INT32(0), PG_GETARG_OID(1),
												PG_GETARG_OID(2), PG_GETARG_BOOL(3)));
}
