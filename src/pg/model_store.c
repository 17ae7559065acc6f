/* Writes and deletes the rows of models, with the caller's privileges and in its transaction. */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "format/checkpoint.h"
#include "pg/cache.h"
#include "pg/host.h"
#include "pg/model_rows.h"
#include "pg/models.h"

#define MAX_MODEL_NAME 200
#define CHUNK_BYTES ((size_t) 4 << 20)

static void
check_may_change_models(AclMode mode)
{
	static const char *const tables[] = {"models", "weights", "files"};
	Oid schema = get_namespace_oid("transformer", false);

	PreventCommandIfReadOnly("a change to a model");
	for (int i = 0; i < COUNT_OF(tables); i++)
		if (pg_class_aclmask(get_relname_relid(tables[i], schema), GetUserId(), mode,
							 ACLMASK_ALL) != mode)
			ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
					errmsg("permission denied for table %s", tables[i]),
					errhint("A superuser can allow this with transformer.grant_management(role)."));
}

static void
check_not_builtin(const char *name)
{
	if (strcmp(name, BUILTIN_MODEL) == 0)
		fail_with_hint(FAULT_UNSUPPORTED, "Work on a copy under another name.",
					   "model \"" BUILTIN_MODEL "\" cannot be changed or dropped");
}

static void
report_existing_model(const char *name)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("model \"%s\" already exists", name),
			errhint("Pass replace => true to replace it."));
}

void
check_model_storable(const char *name, bool replace)
{
	check_may_change_models(ACL_INSERT | ACL_UPDATE | ACL_DELETE);
	if (name[0] == '\0' || strlen(name) > MAX_MODEL_NAME)
		fail(FAULT_ARGUMENT, "a model's name must have from 1 to %d bytes", MAX_MODEL_NAME);
	check_not_builtin(name);
	push_fresh_snapshot();
	if (!replace && find_model_rows(name))
		report_existing_model(name);
	PopActiveSnapshot();
}

static Datum
utf8_datum(const char *utf8)
{
	return PointerGetDatum(utf8_to_text((Bytes){utf8, strlen(utf8)}));
}

/*
 * A writer changes the row in transformer.models first. That makes other writers of the model
 * wait, so that these statements see all the rows that an earlier one committed.
 */
static void
delete_contents(Datum name)
{
	static FixedStatement statements[] = {
		{.sql = "DELETE FROM transformer.weights WHERE model OPERATOR(pg_catalog.=) $1",
		 .types = {TEXTOID}},
		{.sql = "DELETE FROM transformer.files WHERE model OPERATOR(pg_catalog.=) $1",
		 .types = {TEXTOID}},
	};

	for (int i = 0; i < COUNT_OF(statements); i++)
		run_fixed_statement(&statements[i], &name);
}

/* Checks the model and writes its row. Returns false if one is there and may not be replaced. */
static bool
upsert_model_row(Datum name, Source *source, const char *origin, bool replace, Arena *arena)
{
	static FixedStatement statement = {
		.sql = "INSERT INTO transformer.models "
			   "(name, family, task, parameters, config, origin, format_version) "
			   "VALUES ($1, $2, $3, $4, $5::pg_catalog.jsonb, $6, $7) "
			   "ON CONFLICT (name) DO UPDATE SET "
			   "(family, task, parameters, config, origin, format_version, loaded_at) = "
			   "($2, $3, $4, excluded.config, $6, $7, DEFAULT) WHERE $8",
		.types = {TEXTOID, TEXTOID, TEXTOID, INT8OID, TEXTOID, TEXTOID, INT4OID, BOOLOID}};
	const Model *model = describe_model(weights_checking(source, arena)).model;
	int64 parameters = 0;

	for (int i = 0; i < source->tensor_count; i++)
		parameters += (int64) tensor_elements(&source->tensors[i]);

	Datum values[] = {
		name,
		CStringGetTextDatum(model->family),
		CStringGetTextDatum(model->forecaster ? "forecast" : "text"),
		Int64GetDatum(parameters),
		PointerGetDatum(utf8_to_text(source->file(source, CONFIG_FILE, arena))),
		CStringGetTextDatum(origin),
		Int32GetDatum(ROW_FORMAT_VERSION),
		BoolGetDatum(replace),
	};

	return run_fixed_statement(&statement, values) > 0;
}

static void
insert_files(Datum name, Source *source, Arena *arena)
{
	static FixedStatement statement = {
		.sql = "INSERT INTO transformer.files (model, file, data) VALUES ($1, $2, $3)",
		.types = {TEXTOID, TEXTOID, BYTEAOID}};

	for (int i = 0; i < source->file_count; i++)
		if (strcmp(source->files[i], CONFIG_FILE) != 0)
		{
			Bytes content = source->file(source, source->files[i], arena);
			Datum values[] = {
				name, utf8_datum(source->files[i]),
				PointerGetDatum(cstring_to_text_with_len(content.data, (int) content.size))};

			run_fixed_statement(&statement, values);
		}
}

static Datum
shape_array(const TensorInfo *tensor)
{
	Datum sizes[MAX_TENSOR_RANK];

	for (int axis = 0; axis < tensor->rank; axis++)
		sizes[axis] = Int32GetDatum((int32) tensor->shape[axis]);
	return PointerGetDatum(
		construct_array(sizes, tensor->rank, INT4OID, sizeof(int32), true, TYPALIGN_INT));
}

/* Returns whether all its elements are finite. `data` has room for a chunk. */
static bool
insert_tensor(Datum name, Source *source, const TensorInfo *tensor, bytea *data)
{
	static FixedStatement statement = {
		.sql = "INSERT INTO transformer.weights (model, tensor, dtype, shape, data, chunk) "
			   "VALUES ($1, $2, $3, $4, $5, $6)",
		.types = {TEXTOID, TEXTOID, TEXTOID, INT4ARRAYOID, BYTEAOID, INT4OID}};
	Datum values[] = {name,
					  utf8_datum(tensor->name),
					  CStringGetTextDatum(dtype_names[tensor->dtype]),
					  shape_array(tensor),
					  PointerGetDatum(data),
					  0};
	size_t total = tensor_bytes(tensor);
	bool finite = true;

	for (size_t chunk = 0; chunk == 0 || chunk * CHUNK_BYTES < total; chunk++)
	{
		size_t size = Min(CHUNK_BYTES, total - chunk * CHUNK_BYTES);

		source->read(source, tensor, chunk * CHUNK_BYTES, size, VARDATA(data));
		SET_VARSIZE(data, VARHDRSZ + size);
		finite &= all_finite(tensor->dtype, VARDATA(data), size / dtype_size(tensor->dtype));
		values[lengthof(values) - 1] = Int32GetDatum((int32) chunk);
		run_fixed_statement(&statement, values);
	}
	return finite;
}

static void
discard(Sink *sink, const void *data, size_t size)
{
}

static void
insert_tensors(Datum name, Source *source, Arena *arena)
{
	bytea *data = arena_alloc(arena, 1, VARHDRSZ + CHUNK_BYTES);
	bool finite = true;

	for (int i = 0; i < source->tensor_count; i++)
		finite &= insert_tensor(name, source, &source->tensors[i], data);

	/* An unused buffer may hold infinities. Packing refuses only those that the model reads. */
	if (!finite)
		describe_model(weights_packing(source, PRECISION_EXACT, &(Sink){discard}, arena));
}

static void
write_model(const char *name, Source *source, const char *origin, bool replace)
{
	SPI_connect();

	Arena *arena = context_arena(CurrentMemoryContext, NO_LIMIT);
	const ModelRows *old = replace ? find_model_rows(name) : NULL;
	Datum key = CStringGetTextDatum(name);

	if (!upsert_model_row(key, source, origin, replace, arena))
		report_existing_model(name);
	delete_contents(key);
	insert_files(key, source, arena);
	insert_tensors(key, source, arena);
	if (old)
		cache_forget(old->digest);
	SPI_finish();
}

void
store_model(const char *name, Source *source, const char *origin, bool replace)
{
	check_model_storable(name, replace);
	write_model(name, source, origin, replace);
}

void
store_builtin_model(Source *source)
{
	write_model(BUILTIN_MODEL, source, "transformer " TRANSFORMER_VERSION, false);
}

void
drop_model(const char *name)
{
	static FixedStatement statement = {
		.sql = "DELETE FROM transformer.models WHERE name OPERATOR(pg_catalog.=) $1",
		.types = {TEXTOID}};

	check_may_change_models(ACL_DELETE);
	check_not_builtin(name);
	SPI_connect();

	const ModelRows *old = find_model_rows(name);
	Datum key = CStringGetTextDatum(name);

	if (run_fixed_statement(&statement, &key) == 0)
		report_unknown_model(name);
	delete_contents(key);
	if (old)
		cache_forget(old->digest);
	SPI_finish();
}
