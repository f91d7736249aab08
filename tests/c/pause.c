/*
 * pause.c
 *	  Stops a session at an injection point, for as long as another holds an
 *	  advisory lock.
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/injection_point.h"

PG_MODULE_MAGIC;

extern PGDLLEXPORT void pause_here(const char *name, const void *pid, void *arg);

/* Also takes up any test.zone as TimeZone, as an extension's hook might */
void
pause_here(const char *name, const void *pid, void *arg)
{
	const char *zone = GetConfigOption("test.zone", true, false);

	if (*(const int *) pid != MyProcPid)
		return;
	if (zone && *zone)
		SetConfigOption("timezone", zone, PGC_USERSET, PGC_S_SESSION);
	DirectFunctionCall1(pg_advisory_xact_lock_shared_int8, Int64GetDatum(1));
}

PG_FUNCTION_INFO_V1(pause_at);
Datum
pause_at(PG_FUNCTION_ARGS)
{
	char	   *name = text_to_cstring(PG_GETARG_TEXT_PP(0));
	char	   *library = text_to_cstring(PG_GETARG_TEXT_PP(1));

	(void) InjectionPointDetach(name);
	InjectionPointAttach(name, library, "pause_here", &MyProcPid, sizeof(MyProcPid));
	PG_RETURN_VOID();
}
