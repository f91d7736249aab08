/*
 * waiting.c
 *	  Ends a process that is inside malloc while its wait event is ClientRead,
 *	  where the module's signal handler may call malloc.  It is both preloaded
 *	  by the dynamic linker and loaded by the server.
 */
#include "postgres.h"

#include <unistd.h>

#include "fmgr.h"
#include "utils/wait_event.h"

/* The programs that the server runs have no such variable. */
#pragma weak my_wait_event_info

PG_MODULE_MAGIC;

extern void *__libc_malloc(size_t size);
extern void *__libc_calloc(size_t count, size_t size);
extern void *__libc_realloc(void *pointer, size_t size);
extern void __libc_free(void *pointer);

static void
check(void)
{
	if (&my_wait_event_info != NULL && *my_wait_event_info == WAIT_EVENT_CLIENT_READ)
		abort();
}

void *
malloc(size_t size)
{
	check();
	return __libc_malloc(size);
}

void *
calloc(size_t count, size_t size)
{
	check();
	return __libc_calloc(count, size);
}

void *
realloc(void *pointer, size_t size)
{
	check();
	return __libc_realloc(pointer, size);
}

void
free(void *pointer)
{
	check();
	__libc_free(pointer);
}

/* Does what the server must not */
PG_FUNCTION_INFO_V1(allocate_while_waiting);
Datum
allocate_while_waiting(PG_FUNCTION_ARGS)
{
	void	   *volatile block;

	pgstat_report_wait_start(WAIT_EVENT_CLIENT_READ);
	block = malloc(1);
	free(block);
	pgstat_report_wait_end();
	PG_RETURN_VOID();
}
