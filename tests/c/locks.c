/*
 * locks.c
 *	  Uses the lock manager as an extension might, on behalf of the current
 *	  transaction rather than the statement.
 */
#include "postgres.h"

#include "fmgr.h"
#include "storage/lmgr.h"
#include "utils/resowner.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(holds_lock);
Datum
holds_lock(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(CheckRelationOidLockedByMe(PG_GETARG_OID(0), PG_GETARG_INT32(1),
											  PG_GETARG_BOOL(2)));
}

PG_FUNCTION_INFO_V1(unlock_relation);
Datum
unlock_relation(PG_FUNCTION_ARGS)
{
	ResourceOwner statement_owner = CurrentResourceOwner;

	CurrentResourceOwner = CurTransactionResourceOwner;
	UnlockRelationOid(PG_GETARG_OID(0), PG_GETARG_INT32(1));
	CurrentResourceOwner = statement_owner;
	PG_RETURN_VOID();
}
