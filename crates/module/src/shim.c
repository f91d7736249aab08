/*
 * shim.c
 *	  The magic block, which PostgreSQL offers only as a macro.
 */
#include "shim.h"

const Pg_magic_struct *
amapi_module_magic(void)
{
	static const Pg_magic_struct magic = PG_MODULE_MAGIC_DATA(.name = "pg_amapi",.version = VERSION);

	return &magic;
}
