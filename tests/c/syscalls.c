/*
 * syscalls.c
 *	  Counts a process's calls of lseek, open and close.  It is both preloaded
 *	  by the dynamic linker and loaded by the server.
 */
#undef _FORTIFY_SOURCE
#include "postgres.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fmgr.h"

PG_MODULE_MAGIC;

static int64 calls;

off_t
lseek(int file, off_t offset, int whence)
{
	calls++;
	return syscall(SYS_lseek, file, offset, whence);
}

int
open(const char *path, int flags,...)
{
	va_list		rest;
	int			mode;

	va_start(rest, flags);
	mode = flags & O_CREAT ? va_arg(rest, int) : 0;
	va_end(rest);
	calls++;
	return syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

int
close(int file)
{
	calls++;
	return syscall(SYS_close, file);
}

/* A server that meson built calls them by these names */
off_t		lseek64(int, off_t, int) __attribute__((alias("lseek")));
int			open64(const char *, int,...) __attribute__((alias("open")));

PG_FUNCTION_INFO_V1(file_calls);
Datum
file_calls(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(calls);
}
