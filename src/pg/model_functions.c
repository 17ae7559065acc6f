/* SQL functions over stored models: export, drop, prewarm, tensor and info. */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "format/checkpoint.h"
#include "kernel/blas.h"
#include "kernel/kernels.h"
#include "pg/cache.h"
#include "pg/host.h"
#include "pg/model_functions.h"
#include "pg/model_rows.h"
#include "pg/models.h"

PG_FUNCTION_INFO_V1(transformer_export_model);
PG_FUNCTION_INFO_V1(transformer_drop_model);
PG_FUNCTION_INFO_V1(transformer_prewarm);
PG_FUNCTION_INFO_V1(transformer_tensor);
PG_FUNCTION_INFO_V1(transformer_info);

Datum
required_argument(FunctionCallInfo fcinfo, int position, const char *name)
{
	if (PG_ARGISNULL(position))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("%s must not be NULL", name));
	return PG_GETARG_DATUM(position);
}

char *
required_string(FunctionCallInfo fcinfo, int position, const char *name)
{
	return TextDatumGetCString(required_argument(fcinfo, position, name));
}

Datum
transformer_export_model(PG_FUNCTION_ARGS)
{
	const char *name = required_string(fcinfo, 0, "name");
	const char *path = required_string(fcinfo, 1, "path");

	if (!has_privs_of_role(GetUserId(), ROLE_PG_WRITE_SERVER_FILES))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied to write files on the server"),
				errdetail("This needs the privileges of the pg_write_server_files role."));

	/* A relative path would lead into the data directory. */
	if (!is_absolute_path(path))
		fail(FAULT_ARGUMENT, "the path to export to must be absolute");

	Arena *arena = context_arena(CurrentMemoryContext, NO_LIMIT);

	push_fresh_snapshot();
	checkpoint_write_folder(stored_model_source(name, arena), path, arena);
	PopActiveSnapshot();
	PG_RETURN_VOID();
}

Datum
transformer_drop_model(PG_FUNCTION_ARGS)
{
	drop_model(required_string(fcinfo, 0, "name"));
	PG_RETURN_VOID();
}

Datum
transformer_prewarm(PG_FUNCTION_ARGS)
{
	push_fresh_snapshot();
	prewarm_model(required_string(fcinfo, 0, "name"));
	PopActiveSnapshot();
	PG_RETURN_VOID();
}

/* Built in place: construct_md_array would first need a Datum for every element. */
static ArrayType *
allocate_array(const TensorInfo *tensor)
{
	int rank = Max(tensor->rank, 1);
	size_t elements = tensor_elements(tensor);
	size_t size = ARR_OVERHEAD_NONULLS(rank) + elements * sizeof(float);

	if (rank > MAXDIM || elements > MaxArraySize)
		fail_with_hint(FAULT_LIMIT, "Read its chunks from transformer.weights.",
					   "tensor \"%s\" is too large for an array", tensor->name);

	ArrayType *array = palloc(size);

	memset(array, 0, ARR_OVERHEAD_NONULLS(rank));
	SET_VARSIZE(array, size);
	array->ndim = rank;
	array->elemtype = FLOAT4OID;
	for (int axis = 0; axis < rank; axis++)
	{
		ARR_DIMS(array)[axis] = tensor->rank ? (int) tensor->shape[axis] : 1;
		ARR_LBOUND(array)[axis] = 1;
	}
	return array;
}

Datum
transformer_tensor(PG_FUNCTION_ARGS)
{
	Arena *arena = context_arena(CurrentMemoryContext, NO_LIMIT);
	Source *source = stored_model_source(text_to_cstring(PG_GETARG_TEXT_PP(0)), arena);
	Bytes name = text_to_utf8(PG_GETARG_TEXT_PP(1));
	const TensorInfo *tensor = source_find(source, pnstrdup(name.data, name.size));

	if (!tensor)
		fail_with_hint(FAULT_ARGUMENT, "The names are in transformer.weights.",
					   "the model has no tensor \"%.*s\"", (int) name.size, name.data);
	if (tensor_elements(tensor) == 0)
		PG_RETURN_ARRAYTYPE_P(construct_empty_array(FLOAT4OID));

	ArrayType *array = allocate_array(tensor);

	source_read_floats(source, tensor, 0, tensor_elements(tensor), (float *) ARR_DATA_PTR(array));
	PG_RETURN_ARRAYTYPE_P(array);
}

/* Negative bytes are NULL. */
static void
add_info(ReturnSetInfo *result, const char *item, const char *value, int64 bytes)
{
	Datum values[] = {CStringGetTextDatum(item), CStringGetTextDatum(value), Int64GetDatum(bytes)};
	bool nulls[] = {false, false, bytes < 0};

	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

static void
add_cached_copies(ReturnSetInfo *result, const ModelRows *rows)
{
	for (Precision precision = PRECISION_FAST; precision <= PRECISION_EXACT; precision++)
	{
		int64 size = cache_file_size(cache_path(rows->digest, precision));

		if (size >= 0)
			add_info(result, precision == PRECISION_EXACT ? "cached exact" : "cached fast",
					 rows->name, size);
	}
}

Datum
transformer_info(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	List *names = model_names();

	InitMaterializedSRF(fcinfo, 0);
	add_info(result, "version", TRANSFORMER_VERSION, -1);
	add_info(result, "kernels", kernels_name(), -1);
	add_info(result, "blas", blas_description(), -1);
	add_info(result, "cache", CACHE_FOLDER, cache_total_size());
	for (int i = 0; i < list_length(names); i++)
		add_cached_copies(result, require_model_rows(list_nth(names, i)));
	return (Datum) 0;
}
