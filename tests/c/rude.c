/*
 * rude.c
 *	  A preloaded library that misbehaves as test.rudeness says.
 */
#include "postgres.h"

#include <sys/mman.h>
#include <unistd.h>

#include "fmgr.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "utils/guc.h"

PG_MODULE_MAGIC;

static void
call_nobody(void)
{
}

/* Has malloc's next small blocks come from a mapping, as when the heap could not grow */
static void
obstruct_the_heap(void)
{
	size_t		page = sysconf(_SC_PAGESIZE);
	void	   *end = (void *) TYPEALIGN(page, sbrk(0));

	if (mmap(end, page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) != end)
		elog(FATAL, "could not obstruct the heap: %m");
	while (malloc(1500) < end)
		;
	munmap(end, page);
}

void
_PG_init(void)
{
	const char *rudeness = GetConfigOption("test.rudeness", false, false);

	if (strstr(rudeness, "request"))
		shmem_request_hook = call_nobody;
	if (strstr(rudeness, "startup"))
		shmem_startup_hook = call_nobody;
	if (strstr(rudeness, "heap"))
		obstruct_the_heap();
}
