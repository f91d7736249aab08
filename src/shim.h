/*
 * shim.h
 *	  What bindgen reads: the server's headers, and names for their macros.
 */
#ifndef PG_AMAPI_SHIM_H
#define PG_AMAPI_SHIM_H

#include "postgres.h"

#include "access/amapi.h"
#include "access/htup_details.h"
#include "catalog/pg_am.h"
#include "catalog/pg_opclass.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/memutils_internal.h"
#include "utils/syscache.h"

static const int AMAPI_SHIM_NOT_IN_PREREQUISITE_STATE = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE;

extern void *amapi_shim_getstruct(HeapTuple tuple);
extern MemoryContext amapi_shim_create_context(void);
extern Datum amapi_shim_call_flagged(Oid function, bool *running);

#endif							/* PG_AMAPI_SHIM_H */
