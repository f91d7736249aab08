/*
 * locks.c
 *	  Uses the lock manager as an extension might, on behalf of the current
 *	  transaction rather than the statement.
 */
#include "postgres.h"

#include <dlfcn.h>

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

/* Asks the library to give up a bulk lock that this backend does not hold */
PG_FUNCTION_INFO_V1(make_library_panic);
Datum
make_library_panic(PG_FUNCTION_ARGS)
{
	int			(*give_up) (Oid, LOCKMODE, void *, bool *);

	give_up = dlsym(RTLD_DEFAULT, "pg_amapi_bulk_locks_remove");
	if (PG_GETARG_BOOL(0))
		LWLockAcquire(OidGenLock, LW_EXCLUSIVE);
	PG_RETURN_INT32(give_up(1, AccessShareLock, NULL, NULL));
}
