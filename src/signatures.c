/*
 * signatures.c
 *	  Fails the build if the generated header and the server disagree on a
 *	  function.  build.rs adds the headers of the patches that the server has.
 */
#include "pg_amapi.h"

#include "access/amapi.h"
#include "utils/fmgrprotos.h"
