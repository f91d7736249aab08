/*
 * shim.h
 *	  What bindgen reads: the server's headers, and names for their macros.
 */
#include "pg_amapi.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/sinval.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"

static const int AMAPI_MODULE_NOT_IN_PREREQUISITE_STATE = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE;

extern const Pg_magic_struct *amapi_module_magic(void);
