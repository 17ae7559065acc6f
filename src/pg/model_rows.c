/* Reads a model's rows: their digest, which names its packed copy, and their tensors and files. */
#include "postgres.h"

#include "access/detoast.h"
#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "format/checkpoint.h"
#include "pg/host.h"
#include "pg/model_rows.h"
#include "pg/models.h"

#define LISTED_MODELS 20

const char *const dtype_names[] = {
	[DTYPE_F32] = "float32", [DTYPE_F16] = "float16", [DTYPE_BF16] = "bfloat16"};

/* The columns of the queries on weights and, up to the digest, on files. */
enum
{
	COLUMN_NAME = 1,
	COLUMN_DATA,
	COLUMN_DIGEST,
	COLUMN_DTYPE,
	COLUMN_SHAPE,
	COLUMN_CHUNK,
};

uint64
run_fixed_statement(FixedStatement *statement, Datum *arguments)
{
	bool read_only = strncmp(statement->sql, "SELECT", strlen("SELECT")) == 0;

	if (!statement->plan)
	{
		int count = 0;

		while (count < MAX_STATEMENT_ARGUMENTS && OidIsValid(statement->types[count]))
			count++;

		/* A fast start is the primary key's order, without other models' rows or a sort. */
		SPIPlanPtr plan = SPI_prepare_cursor(statement->sql, count, statement->types,
											 CURSOR_OPT_GENERIC_PLAN | CURSOR_OPT_FAST_PLAN);

		if (!plan || SPI_keepplan(plan) != 0)
			elog(ERROR, "could not prepare \"%s\"", statement->sql);
		statement->plan = plan;
	}
	if (SPI_execute_plan(statement->plan, arguments, NULL, read_only, 0) < 0)
		elog(ERROR, "could not run \"%s\"", statement->sql);
	return SPI_processed;
}

void
push_fresh_snapshot(void)
{
	CommandCounterIncrement();
	PushCopiedSnapshot(GetTransactionSnapshot());
	UpdateActiveSnapshotCommandId();
}

static RowList
select_rows(FixedStatement *query, Datum argument)
{
	MemoryContext caller = CurrentMemoryContext;

	SPI_connect();

	RowList list = {.count = (int) run_fixed_statement(query, &argument)};

	MemoryContextSwitchTo(caller);
	list.columns = CreateTupleDescCopy(SPI_tuptable->tupdesc);
	list.rows = palloc(list.count * sizeof(HeapTuple));
	for (int row = 0; row < list.count; row++)
		list.rows[row] = heap_copytuple(SPI_tuptable->vals[row]);
	SPI_finish();
	return list;
}

static Datum
cell(const RowList *list, int row, int column)
{
	bool null;
	Datum value = heap_getattr(list->rows[row], column, list->columns, &null);

	if (null)
		fail(FAULT_DATA, "a row of a model has a NULL in column \"%s\"",
			 SPI_fname(list->columns, column));
	return value;
}

static Bytes
text_cell(const RowList *list, int row, int column)
{
	return text_to_utf8(DatumGetTextPP(cell(list, row, column)));
}

static const char *
string_cell(const RowList *list, int row, int column, Arena *arena)
{
	Bytes text = text_cell(list, row, column);

	return arena_printf(arena, "%.*s", (int) text.size, text.data);
}

static size_t
data_size(const RowList *list, int row)
{
	return toast_raw_datum_size(cell(list, row, COLUMN_DATA)) - VARHDRSZ;
}

static void
append_field(StringInfo out, const void *data, int size)
{
	appendBinaryStringInfo(out, (const char *) &size, sizeof size);
	appendBinaryStringInfo(out, data, size);
}

/* Every column but the data, for which its digest stands. */
static void
append_rows(StringInfo out, const RowList *list)
{
	append_field(out, &list->count, sizeof list->count);
	for (int row = 0; row < list->count; row++)
		for (int column = 1; column <= list->columns->natts; column++)
			if (column == COLUMN_CHUNK)
				append_field(out, &(int32){DatumGetInt32(cell(list, row, column))}, sizeof(int32));
			else if (column != COLUMN_DATA)
			{
				const struct varlena *value = PG_DETOAST_DATUM_PACKED(cell(list, row, column));

				append_field(out, VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value));
			}
}

static void
compute_digest(ModelRows *rows)
{
	Digest digest = digest_begin(PG_SHA256);
	StringInfoData fields;

	initStringInfo(&fields);
	append_field(&fields, &rows->format_version, sizeof rows->format_version);
	append_field(&fields, rows->config.data, (int) rows->config.size);
	append_rows(&fields, &rows->chunks);
	append_rows(&fields, &rows->files);
	digest_add(digest, fields.data, fields.len);
	digest_end(digest, rows->digest);
}

/* Selecting `data` fetches only its TOAST pointer, and has the caller's right to it checked. */
ModelRows *
find_model_rows(const char *name)
{
	static FixedStatement model_query = {
		.sql = "SELECT format_version, pg_catalog.jsonb_pretty(config) FROM transformer.models "
			   "WHERE name OPERATOR(pg_catalog.=) $1",
		.types = {TEXTOID}};
	static FixedStatement chunk_query = {
		.sql = "SELECT tensor, data, digest, dtype, shape, chunk FROM transformer.weights "
			   "WHERE model OPERATOR(pg_catalog.=) $1 ORDER BY tensor, chunk",
		.types = {TEXTOID}};
	static FixedStatement file_query = {.sql =
											"SELECT file, data, digest FROM transformer.files "
											"WHERE model OPERATOR(pg_catalog.=) $1 ORDER BY file",
										.types = {TEXTOID}};
	Datum key = CStringGetTextDatum(name);
	RowList model = select_rows(&model_query, key);

	if (model.count == 0)
		return NULL;

	ModelRows *rows = palloc0(sizeof(ModelRows));

	rows->name = pstrdup(name);
	rows->format_version = DatumGetInt32(cell(&model, 0, 1));
	rows->config = text_cell(&model, 0, 2);
	rows->chunks = select_rows(&chunk_query, key);
	rows->files = select_rows(&file_query, key);
	compute_digest(rows);
	return rows;
}

List *
model_names(void)
{
	static FixedStatement query = {.sql = "SELECT name FROM transformer.models ORDER BY name"};
	RowList models = select_rows(&query, (Datum) 0);
	List *names = NIL;

	for (int row = 0; row < models.count; row++)
		names = lappend(names, TextDatumGetCString(cell(&models, row, 1)));
	return names;
}

void
report_unknown_model(const char *name)
{
	List *names = model_names();
	StringInfoData known;

	initStringInfo(&known);
	for (int i = 0; i < Min(list_length(names), LISTED_MODELS); i++)
		appendStringInfo(&known, "%s%s", i ? ", " : "Loaded models: ", (char *) list_nth(names, i));
	if (names)
		appendStringInfoString(&known, list_length(names) > LISTED_MODELS ? " and more. " : ". ");
	ereport(
		ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		errmsg("model \"%s\" does not exist", name),
		errhint("%sAdd one with transformer.pull_model or transformer.load_model.", known.data));
}

ModelRows *
require_model_rows(const char *name)
{
	ModelRows *rows = find_model_rows(name);

	if (!rows)
		report_unknown_model(name);
	return rows;
}

/* A tensor and the first of its rows. */
typedef struct TensorRows
{
	TensorInfo info;
	int first;
	int count;
} TensorRows;

typedef struct RowSource
{
	Source source;
	const ModelRows *rows;
	const TensorRows *places; /* in the order of source.tensors */
	size_t *ends;			  /* for each row, the offset in its tensor at which it ends */
} RowSource;

static void
read_slice(const RowList *list, int row, size_t offset, size_t size, char *out)
{
	struct varlena *slice =
		PG_DETOAST_DATUM_SLICE(cell(list, row, COLUMN_DATA), (int32) offset, (int32) size);

	memcpy(out, VARDATA(slice), size);
	pfree(slice);
}

static void
read_tensor(Source *source, const TensorInfo *tensor, size_t offset, size_t size, void *out)
{
	const RowSource *self = (RowSource *) source;
	const TensorRows *place = &self->places[tensor - source->tensors];
	size_t start = 0;

	for (int row = place->first; row < place->first + place->count && size > 0; row++)
	{
		if (offset < self->ends[row])
		{
			size_t count = Min(size, self->ends[row] - offset);

			check_cancel();
			read_slice(&self->rows->chunks, row, offset - start, count, out);
			out = (char *) out + count;
			offset += count;
			size -= count;
		}
		start = self->ends[row];
	}
}

static Bytes
read_file(Source *source, const char *name, Arena *arena)
{
	const ModelRows *rows = ((RowSource *) source)->rows;

	if (strcmp(name, CONFIG_FILE) == 0)
		return (Bytes){arena_printf(arena, "%.*s", (int) rows->config.size, rows->config.data),
					   rows->config.size};
	for (int row = 0; row < rows->files.count; row++)
		if (strcmp(name, source->files[row + 1]) == 0)
		{
			size_t size = data_size(&rows->files, row);
			char *data = NEW(arena, char, size + 1);

			if (size > MAX_COMPANION_BYTES)
				fail(FAULT_LIMIT, "%s is larger than %zu MB", name, MAX_COMPANION_BYTES >> 20);
			read_slice(&rows->files, row, 0, size, data);
			data[size] = '\0';
			return (Bytes){data, size};
		}
	return (Bytes){0};
}

static TensorInfo
describe_chunk(const RowList *chunks, int row, Arena *arena)
{
	TensorInfo tensor = {.name = string_cell(chunks, row, COLUMN_NAME, arena)};
	const char *dtype = string_cell(chunks, row, COLUMN_DTYPE, arena);
	ArrayType *shape = DatumGetArrayTypeP(cell(chunks, row, COLUMN_SHAPE));

	while (strcmp(dtype, dtype_names[tensor.dtype]) != 0)
		if (++tensor.dtype == lengthof(dtype_names))
			fail_with_hint(FAULT_DATA, "The types are float32, float16 and bfloat16.",
						   "tensor \"%s\" has the unknown dtype \"%s\"", tensor.name, dtype);
	if (ARR_NDIM(shape) > 1 || array_contains_nulls(shape))
		fail(FAULT_DATA, "tensor \"%s\" has an impossible shape", tensor.name);
	tensor.rank = ARR_NDIM(shape) ? ARR_DIMS(shape)[0] : 0;
	for (int axis = 0; axis < Min(tensor.rank, MAX_TENSOR_RANK); axis++)
		tensor.shape[axis] = ((int32 *) ARR_DATA_PTR(shape))[axis];
	tensor_check(&tensor);
	return tensor;
}

/* Takes the rows of one tensor, from `first` on. */
static TensorRows
gather_tensor(const RowList *chunks, int first, size_t *ends, Arena *arena)
{
	TensorRows tensor = {describe_chunk(chunks, first, arena), first, 0};
	const TensorInfo *info = &tensor.info;
	size_t bytes = 0;

	for (int row = first; row < chunks->count; row++, tensor.count++)
	{
		TensorInfo part = describe_chunk(chunks, row, arena);

		check_cancel();
		if (strcmp(part.name, info->name) != 0)
			break;
		if (DatumGetInt32(cell(chunks, row, COLUMN_CHUNK)) != tensor.count)
			fail(FAULT_DATA, "tensor \"%s\" lacks chunk %d", info->name, tensor.count);
		if (part.dtype != info->dtype || part.rank != info->rank ||
			memcmp(part.shape, info->shape, sizeof part.shape) != 0)
			fail(FAULT_DATA, "the chunks of tensor \"%s\" differ in dtype or shape", info->name);
		ends[row] = bytes += data_size(chunks, row);
	}
	if (bytes != tensor_bytes(info))
		fail(FAULT_DATA, "tensor \"%s\" has %zu bytes, but its shape and dtype need %zu",
			 info->name, bytes, tensor_bytes(info));
	return tensor;
}

static void
list_tensors(RowSource *self, Arena *arena)
{
	const RowList *chunks = &self->rows->chunks;
	TensorRows *places = NEW(arena, TensorRows, chunks->count);
	TensorInfo *tensors = NEW(arena, TensorInfo, chunks->count);
	int count = 0;

	self->ends = NEW(arena, size_t, chunks->count);
	for (int row = 0; row < chunks->count; row += places[count++].count)
		places[count] = gather_tensor(chunks, row, self->ends, arena);

	/* The database's encoding may order names otherwise than UTF-8. */
	qsort(places, count, sizeof *places, tensor_compare_names);
	for (int i = 0; i < count; i++)
		tensors[i] = places[i].info;
	self->places = places;
	self->source.tensors = tensors;
	self->source.tensor_count = count;
}

Source *
model_rows_source(const ModelRows *rows, Arena *arena)
{
	RowSource *self = NEW_ZEROED(arena, RowSource, 1);
	const char **files = NEW(arena, const char *, rows->files.count + 1);

	if (rows->format_version != ROW_FORMAT_VERSION)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("model \"%s\" is stored in format %d, but this version reads format %d",
					   rows->name, rows->format_version, ROW_FORMAT_VERSION),
				errhint("Upgrade the extension, or load the model again."));
	files[0] = CONFIG_FILE;
	for (int row = 0; row < rows->files.count; row++)
		files[row + 1] = string_cell(&rows->files, row, COLUMN_NAME, arena);
	self->rows = rows;
	self->source = (Source){
		.files = files,
		.file_count = rows->files.count + 1,
		.read = read_tensor,
		.file = read_file,
	};
	list_tensors(self, arena);
	return &self->source;
}

Source *
stored_model_source(const char *name, Arena *arena)
{
	return model_rows_source(require_model_rows(name), arena);
}
