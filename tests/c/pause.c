/*
 * pause.c
 *	  Stops a session at an injection point, for as long as another holds an
 *	  advisory lock, or in the midst of its commit.
 */
#include "postgres.h"

#include <unistd.h>

#include "access/xact.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/injection_point.h"

PG_MODULE_MAGIC;

extern PGDLLEXPORT void pause_here(const char *name, const void *pid, void *arg);

/* Also sets any test.name to test.value, as an extension's hook might */
void
pause_here(const char *name, const void *pid, void *arg)
{
	const char *setting = GetConfigOption("test.name", true, false);

	if (*(const int *) pid != MyProcPid)
		return;
	if (setting && *setting)
		SetConfigOption(setting, GetConfigOption("test.value", false, false),
						PGC_USERSET, PGC_S_SESSION);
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

static void
stall(XactEvent event, void *arg)
{
	while (event == XACT_EVENT_COMMIT && access("../stall", F_OK) == 0)
		usleep(10000);
}

/*
 * From now on, while that file exists, the session stops where its commit can
 * be seen but has sent no invalidations.
 */
PG_FUNCTION_INFO_V1(stall_commits);
Datum
stall_commits(PG_FUNCTION_ARGS)
{
	RegisterXactCallback(stall, NULL);
	PG_RETURN_VOID();
}
