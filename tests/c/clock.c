/*
 * clock.c
 *	  Gives keep_memory a clock that only the test moves: the milliseconds in
 *	  the file that TEST_CLOCK names.  The server never asks for this clock.
 *	  This is preloaded by the dynamic linker.
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static volatile uint64_t *milliseconds;

static void __attribute__((constructor))
map_clock(void)
{
	int			file = open(getenv("TEST_CLOCK"), O_RDONLY);

	milliseconds = mmap(NULL, sizeof(*milliseconds), PROT_READ, MAP_SHARED, file, 0);
	if (milliseconds == MAP_FAILED)
		abort();
	close(file);
}

int
clock_gettime(clockid_t clock, struct timespec *time)
{
	uint64_t	now;

	if (clock != CLOCK_MONOTONIC_COARSE)
		return syscall(SYS_clock_gettime, clock, time);
	now = *milliseconds;
	time->tv_sec = now / 1000;
	time->tv_nsec = now % 1000 * 1000000;
	return 0;
}
