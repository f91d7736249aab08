/*
 * future.c
 *	  Makes a stock server look like one with another release's library.
 */
#include "pg_amapi.h"

PG_MODULE_MAGIC;

const char *
pg_amapi_version(void)
{
	return "99.0.0";
}
