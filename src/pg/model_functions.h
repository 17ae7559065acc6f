/* What the SQL functions that manage models share. */
#ifndef PG_MODEL_FUNCTIONS_H
#define PG_MODEL_FUNCTIONS_H

#include "fmgr.h"

/* A NULL is an error rather than a call that silently does nothing. */
Datum required_argument(FunctionCallInfo fcinfo, int position, const char *name);
char *required_string(FunctionCallInfo fcinfo, int position, const char *name);

#endif
