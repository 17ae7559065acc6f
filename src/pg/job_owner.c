/*
 * transformer.run_as_owner: how a job's SQL is run, whoever starts the job.
 *
 * It gives nothing that SET ROLE would not. Unlike SET ROLE it cannot be undone from inside, so an
 * owner gains nothing when a superuser runs the job. REFRESH MATERIALIZED VIEW works the same way.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/tuplestore.h"

#if PG_VERSION_NUM < 160000
#define check_can_set_role check_is_member_of_role
#endif

PG_FUNCTION_INFO_V1(transformer_run_as_owner);

static Datum
job_field(HeapTupleHeader job, const char *name)
{
	bool is_null;
	Datum value = GetAttributeByName(job, name, &is_null);

	if (is_null)
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("the job has no %s", name));
	return value;
}

static void
adopt_setting(HeapTupleHeader job, const char *name)
{
	set_config_option(name, TextDatumGetCString(job_field(job, name)), PGC_USERSET, PGC_S_SESSION,
					  GUC_ACTION_SAVE, true, 0, false);
}

/* The executor checks that the rows have the columns that the caller declared. */
static void
return_rows(FunctionCallInfo fcinfo, const char *query, HeapTupleHeader job)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Oid type = HeapTupleHeaderGetTypeId(job);
	Datum value = PointerGetDatum(job);

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	SPI_connect();
	if (SPI_execute_with_args(query, 1, &type, &value, NULL, false, 0) < 0 || !SPI_tuptable)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the statement must return rows"));
	for (uint64 i = 0; i < SPI_tuptable->numvals; i++)
		tuplestore_puttuple(result->setResult, SPI_tuptable->vals[i]);
	MemoryContextSwitchTo(result->econtext->ecxt_per_query_memory);
	result->setDesc = CreateTupleDescCopy(SPI_tuptable->tupdesc);
	SPI_finish();
}

Datum
transformer_run_as_owner(PG_FUNCTION_ARGS)
{
	HeapTupleHeader job = PG_GETARG_HEAPTUPLEHEADER(0);
	Oid owner = get_role_oid(NameStr(*DatumGetName(job_field(job, "owner"))), false);
	Oid caller;
	int security;

	GetUserIdAndSecContext(&caller, &security);
	check_can_set_role(caller, owner);

	/* An error restores the user and the settings as it aborts. */
	int nest_level = NewGUCNestLevel();

	if (owner != caller)
		SetUserIdAndSecContext(owner, security | SECURITY_LOCAL_USERID_CHANGE |
										  SECURITY_RESTRICTED_OPERATION);
	adopt_setting(job, "search_path");
	adopt_setting(job, "timezone");
	return_rows(fcinfo, text_to_cstring(PG_GETARG_TEXT_PP(1)), job);
	AtEOXact_GUC(false, nest_level);
	SetUserIdAndSecContext(caller, security);
	return 0;
}
