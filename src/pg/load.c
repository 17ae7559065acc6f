/* SQL functions that load a checkpoint from the server's disk or from the client. */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "format/checkpoint.h"
#include "pg/cache.h"
#include "pg/host.h"
#include "pg/model_functions.h"
#include "pg/model_rows.h"
#include "pg/models.h"

#define FRAGMENT_BYTES (1 << 20)

PG_FUNCTION_INFO_V1(transformer_install_builtin);
PG_FUNCTION_INFO_V1(transformer_load_folder);
PG_FUNCTION_INFO_V1(transformer_load_bytes);
PG_FUNCTION_INFO_V1(transformer_load_large_objects);

Datum
transformer_install_builtin(PG_FUNCTION_ARGS)
{
	char share[MAXPGPATH];

	get_share_path(my_exec_path, share);

	const char *path = psprintf("%s/extension/transformer-builtin", share);

	store_builtin_model(
		checkpoint_open_folder(path, context_arena(CurrentMemoryContext, NO_LIMIT)));
	PG_RETURN_VOID();
}

Datum
transformer_load_folder(PG_FUNCTION_ARGS)
{
	const char *name = required_string(fcinfo, 0, "name");
	const char *path = required_string(fcinfo, 1, "path");
	bool replace = DatumGetBool(required_argument(fcinfo, 2, "replace"));

	if (!has_privs_of_role(GetUserId(), ROLE_PG_READ_SERVER_FILES))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied to read files on the server"),
				errdetail("This needs the privileges of the pg_read_server_files role."),
				errhint("load_model(name, filenames, contents) takes files from the client."));
	check_model_storable(name, replace);

	Arena *arena = context_arena(CurrentMemoryContext, NO_LIMIT);

	store_model(name, checkpoint_open_folder(path, arena), path, replace);
	PG_RETURN_TEXT_P(cstring_to_text(name));
}

typedef void (*PieceCopier)(Datum piece, OpenFile *file);

/* Files from the client, each the pieces that bear its name, in order. */
typedef struct Upload
{
	CheckpointFiles files;
	Datum *names;
	Datum *pieces;
	int count;
	PieceCopier copy;
} Upload;

static void
copy_bytes(Datum piece, OpenFile *file)
{
	const bytea *data = DatumGetByteaPP(piece);

	file_append(file, VARDATA_ANY(data), VARSIZE_ANY_EXHDR(data));
}

static void
copy_large_object(Datum object, OpenFile *file)
{
	for (int64 offset = 0;; offset += FRAGMENT_BYTES)
	{
		Datum fragment = DirectFunctionCall3(be_lo_get_fragment, object, Int64GetDatum(offset),
											 Int32GetDatum(FRAGMENT_BYTES));
		bool last = VARSIZE_ANY_EXHDR(DatumGetPointer(fragment)) < FRAGMENT_BYTES;

		copy_bytes(fragment, file);
		pfree(DatumGetPointer(fragment));
		if (last)
			return;
	}
}

/* A name may keep the folder that the client read it from, in either system's spelling. */
static size_t
folder_length(const char *path)
{
	size_t length = strlen(path);

	while (length > 0 && path[length - 1] != '/' && path[length - 1] != '\\')
		length--;
	return length;
}

static OpenFile *
open_uploaded(CheckpointFiles *files, const char *name, size_t limit, Arena *arena)
{
	const Upload *upload = (Upload *) files;
	const char *first = NULL;
	OpenFile *file = NULL;

	for (int i = 0; i < upload->count; i++)
	{
		const char *path = DatumGetCString(upload->names[i]);

		CHECK_FOR_INTERRUPTS();
		if (strcmp(path + folder_length(path), name) != 0)
			continue;
		if (!file)
		{
			first = path;
			file = create_spool(name, arena);
		}
		if (strcmp(path, first) != 0)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("both \"%s\" and \"%s\" could be the model's %s", first, path, name));
		upload->copy(upload->pieces[i], file);
	}
	return file;
}

static Datum *
array_argument(FunctionCallInfo fcinfo, int position, const char *name, int *count)
{
	ArrayType *array = DatumGetArrayTypeP(required_argument(fcinfo, position, name));
	Datum *elements;
	int16 length;
	bool by_value;
	char alignment;

	if (array_contains_nulls(array))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("%s must not contain NULL", name));
	get_typlenbyvalalign(ARR_ELEMTYPE(array), &length, &by_value, &alignment);
	deconstruct_array(array, ARR_ELEMTYPE(array), length, by_value, alignment, &elements, NULL,
					  count);
	return elements;
}

static Datum
load_upload(FunctionCallInfo fcinfo, const char *pieces_name, PieceCopier copy)
{
	const char *name = required_string(fcinfo, 0, "name");
	bool replace = DatumGetBool(required_argument(fcinfo, 3, "replace"));
	Upload upload = {.files = {"the list of files", open_uploaded, NULL}, .copy = copy};
	int piece_count;

	check_model_storable(name, replace);
	upload.names = array_argument(fcinfo, 1, "filenames", &upload.count);
	upload.pieces = array_argument(fcinfo, 2, pieces_name, &piece_count);
	if (piece_count != upload.count)
		fail(FAULT_ARGUMENT, "filenames has %d elements, but %s has %d", upload.count, pieces_name,
			 piece_count);
	for (int i = 0; i < upload.count; i++)
		upload.names[i] = CStringGetDatum(TextDatumGetCString(upload.names[i]));

	Arena *arena = context_arena(CurrentMemoryContext, NO_LIMIT);

	push_fresh_snapshot();
	store_model(name, checkpoint_open(&upload.files, arena), "client", replace);
	PopActiveSnapshot();
	PG_RETURN_TEXT_P(cstring_to_text(name));
}

Datum
transformer_load_bytes(PG_FUNCTION_ARGS)
{
	return load_upload(fcinfo, "contents", copy_bytes);
}

Datum
transformer_load_large_objects(PG_FUNCTION_ARGS)
{
	return load_upload(fcinfo, "objects", copy_large_object);
}
