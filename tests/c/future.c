/*
 * future.c
 *	  Makes a stock server look like one with a later, incompatible library.
 */
#include "pg_amapi.h"

PG_MODULE_MAGIC;

uint32_t
pg_amapi_abi_version(void)
{
	return PG_AMAPI_ABI_VERSION + 1;
}
