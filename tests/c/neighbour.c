/*
 * neighbour.c
 *	  What other extensions do with the process that they share with us.
 */
#include "postgres.h"

#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "access/amapi.h"
#include "access/xact.h"
#include "executor/spi.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "storage/latch.h"
#include "storage/lwlock.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timeout.h"
#include "utils/wait_event.h"

PG_MODULE_MAGIC;

#define THREADS 8

static void *
use_40_megabytes(void *barrier)
{
	char	   *volatile blocks[1000];

	for (int i = 0; i < lengthof(blocks); i++)
		blocks[i] = memset(malloc(40000), 1, 40000);
	pthread_barrier_wait(barrier);
	for (int i = 0; i < lengthof(blocks); i++)
		free(blocks[i]);
	return NULL;
}

/* Has each of several threads fill an arena of its own, and empty it */
PG_FUNCTION_INFO_V1(run_threads);
Datum
run_threads(PG_FUNCTION_ARGS)
{
	pthread_t	threads[THREADS];
	pthread_barrier_t barrier;

	pthread_barrier_init(&barrier, NULL, THREADS);
	for (int i = 0; i < THREADS; i++)
		if (pthread_create(&threads[i], NULL, use_40_megabytes, &barrier) != 0)
			elog(FATAL, "could not make a thread");
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	PG_RETURN_VOID();
}

static void *
look_up(void *unused)
{
	return GetIndexAmRoutine(F_BTHANDLER);
}

/* Breaks the server's rule of one thread */
PG_FUNCTION_INFO_V1(look_up_in_thread);
Datum
look_up_in_thread(PG_FUNCTION_ARGS)
{
	pthread_t	thread;

	if (pthread_create(&thread, NULL, look_up, NULL) != 0)
		elog(FATAL, "could not make a thread");
	pthread_join(thread, NULL);
	PG_RETURN_VOID();
}

/* The kB that are free at the top of the heap, which glibc keeps by its own rules */
PG_FUNCTION_INFO_V1(free_top);
Datum
free_top(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(mallinfo2().keepcost / 1024);
}

/* Leaves this many kB to the end of the query, in blocks of their own */
PG_FUNCTION_INFO_V1(scatter);
Datum
scatter(PG_FUNCTION_ARGS)
{
	for (int i = 0; i < PG_GETARG_INT32(0); i += 20)
		MemoryContextAllocZero(fcinfo->flinfo->fn_mcxt, 20 * 1024);
	PG_RETURN_VOID();
}

static void
on_timeout(void)
{
}

PG_FUNCTION_INFO_V1(take_every_timeout);
Datum
take_every_timeout(PG_FUNCTION_ARGS)
{
	for (int i = USER_TIMEOUT; i < MAX_TIMEOUTS; i++)
		RegisterTimeout(USER_TIMEOUT, on_timeout);
	PG_RETURN_VOID();
}

/* Returns the seconds that a signal cut off, other than the server's own alarm */
PG_FUNCTION_INFO_V1(plain_sleep);
Datum
plain_sleep(PG_FUNCTION_ARGS)
{
	sigset_t	alarm;
	int			left;

	sigemptyset(&alarm);
	sigaddset(&alarm, SIGALRM);
	sigprocmask(SIG_BLOCK, &alarm, NULL);
	left = sleep(PG_GETARG_INT32(0));
	sigprocmask(SIG_UNBLOCK, &alarm, NULL);
	PG_RETURN_INT32(left);
}

/* Sleeps as the server's own code does, in naps of so many milliseconds, until it is interrupted */
PG_FUNCTION_INFO_V1(nap);
Datum
nap(PG_FUNCTION_ARGS)
{
	for (;;)
	{
		pg_usleep(PG_GETARG_INT32(0) * 1000L);
		CHECK_FOR_INTERRUPTS();
	}
}

/* Holds a lightweight lock that nothing else wants, until the file exists */
PG_FUNCTION_INFO_V1(hold_lwlock);
Datum
hold_lwlock(PG_FUNCTION_ARGS)
{
	LWLockAcquire(AutoFileLock, LW_EXCLUSIVE);
	while (access(text_to_cstring(PG_GETARG_TEXT_PP(0)), F_OK) != 0)
		usleep(50000);
	LWLockRelease(AutoFileLock);
	PG_RETURN_VOID();
}

static void
on_signal(int number)
{
	abort();
}

/* Does to the highest so many real-time signals what it is told: block, take or reset */
PG_FUNCTION_INFO_V1(misuse_signals);
Datum
misuse_signals(PG_FUNCTION_ARGS)
{
	char	   *how = text_to_cstring(PG_GETARG_TEXT_PP(0));
	sigset_t	blocked;

	sigemptyset(&blocked);
	for (int number = SIGRTMAX; number >= Max(SIGRTMIN, SIGRTMAX - PG_GETARG_INT32(1)); number--)
	{
		if (strcmp(how, "block") == 0)
			sigaddset(&blocked, number);
		else
			signal(number, strcmp(how, "take") == 0 ? on_signal : SIG_DFL);
	}
	sigprocmask(SIG_BLOCK, &blocked, NULL);
	PG_RETURN_VOID();
}

/* Leaves a block at the top of the heap for good, once the holes below are filled */
PG_FUNCTION_INFO_V1(cap_the_heap);
Datum
cap_the_heap(PG_FUNCTION_ARGS)
{
	char	   *top = sbrk(0);

	while ((char *) MemoryContextAlloc(fcinfo->flinfo->fn_mcxt, 20 * 1024) < top)
		;
	PG_RETURN_BOOL((char *) MemoryContextAlloc(TopMemoryContext, 20 * 1024) > top);
}

/* As ulimit -v does, in kB */
PG_FUNCTION_INFO_V1(limit_address_space);
Datum
limit_address_space(PG_FUNCTION_ARGS)
{
	struct rlimit limit = {PG_GETARG_INT64(0) * 1024, RLIM_INFINITY};

	if (setrlimit(RLIMIT_AS, &limit) != 0)
		elog(ERROR, "setrlimit failed: %m");
	PG_RETURN_VOID();
}

PGDLLEXPORT void worker_main(Datum argument);

/* Runs its SQL in one transaction, and then waits for good */
void
worker_main(Datum argument)
{
	/* The default handler exits at once, even from within malloc */
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnection("postgres", NULL, 0);
	StartTransactionCommand();
	SPI_connect();
	PushActiveSnapshot(GetTransactionSnapshot());
	SPI_execute(MyBgworkerEntry->bgw_extra, false, 0);
	SPI_finish();
	PopActiveSnapshot();
	CommitTransactionCommand();
	for (;;)
	{
		WaitLatch(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH, -1, PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
	}
}

PG_FUNCTION_INFO_V1(start_worker);
Datum
start_worker(PG_FUNCTION_ARGS)
{
	BackgroundWorker worker = {
		.bgw_name = "neighbour",
		.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = BgWorkerStart_RecoveryFinished,
		.bgw_restart_time = BGW_NEVER_RESTART,
		.bgw_library_name = "neighbour",
		.bgw_function_name = "worker_main",
		.bgw_notify_pid = MyProcPid,
	};
	BackgroundWorkerHandle *handle;
	pid_t		pid;

	text_to_cstring_buffer(PG_GETARG_TEXT_PP(0), worker.bgw_extra, BGW_EXTRALEN);
	if (!RegisterDynamicBackgroundWorker(&worker, &handle) ||
		WaitForBackgroundWorkerStartup(handle, &pid) != BGWH_STARTED)
		elog(ERROR, "the worker did not start");
	PG_RETURN_INT32(pid);
}
