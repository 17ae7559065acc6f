/*
 * A training transaction's rows are invisible until it ends, and shared memory needs preloading.
 * So each run keeps a small record in a file in the cache's folder, which stays out of
 * backups and is emptied at start-up.
 */
#include "postgres.h"

#include <math.h>
#include <unistd.h>

#include "catalog/pg_authid.h"
#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "utils/acl.h"
#include "utils/timestamp.h"

#include "pg/cache.h"
#include "pg/result_row.h"
#include "pg/training_progress.h"

#define PREFIX "training."
#define LONGEST_NAME 256

typedef struct Record
{
	int pid;
	Oid database;
	Oid role;
	TimestampTz started_at;
	char name[LONGEST_NAME];
	char base[LONGEST_NAME];
	char phase[16];
	FitState state;
} Record;

struct TrainingProgress
{
	MemoryContextCallback callback;
	char path[MAXPGPATH];
	int file;
	Record record;
};

PG_FUNCTION_INFO_V1(transformer_training_progress);

static void
withdraw(void *argument)
{
	TrainingProgress *progress = argument;

	unlink(progress->path);
	close(progress->file);
}

static void
copy_name(char *to, const char *name)
{
	strlcpy(to, name, pg_mbcliplen(name, (int) strlen(name), LONGEST_NAME - 1) + 1);
}

TrainingProgress *
begin_training_progress(const char *name, const char *base)
{
	TrainingProgress *progress = palloc0(sizeof(TrainingProgress));

	progress->record = (Record){
		.pid = MyProcPid,
		.database = MyDatabaseId,
		.role = GetUserId(),
		.started_at = GetCurrentTimestamp(),
		.state = {.seconds_left = NAN, .train_loss = NAN, .valid_mae = NAN, .base_mae = NAN},
	};
	copy_name(progress->record.name, name);
	copy_name(progress->record.base, base);
	snprintf(progress->path, MAXPGPATH, CACHE_FOLDER "/" PREFIX "%d", MyProcPid);
	cache_make_folder();
	progress->file = BasicOpenFile(progress->path, O_WRONLY | O_CREAT | O_TRUNC);
	if (progress->file < 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not create file \"%s\": %m", progress->path));
	progress->callback = (MemoryContextCallback){.func = withdraw, .arg = progress};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &progress->callback);
	return progress;
}

void
publish_training_progress(TrainingProgress *progress, const char *phase, const FitState *state)
{
	strlcpy(progress->record.phase, phase, sizeof progress->record.phase);
	if (state)
		progress->record.state = *state;
	if (pwrite(progress->file, &progress->record, sizeof(Record), 0) < 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not write file \"%s\": %m", progress->path));
}

/* A run may be just starting or just over. */
static bool
read_record(const char *name, Record *record)
{
	int file = OpenTransientFile(psprintf(CACHE_FOLDER "/%s", name), O_RDONLY);

	if (file < 0)
		return false;

	bool whole = read(file, record, sizeof(Record)) == sizeof(Record);

	CloseTransientFile(file);
	return whole;
}

/* As in the server's own progress views, other roles see that a process is at work and no more. */
static void
emit_record(ReturnSetInfo *result, const Record *record)
{
	const FitState *state = &record->state;
	Interval left = {
		.time = isnan(state->seconds_left) ? 0 : llround(state->seconds_left) * USECS_PER_SEC};
	ResultRow row = {0};

	put_datum(&row, Int32GetDatum(record->pid), false);
	put_text(&row, record->name);
	put_text(&row, record->base);
	put_text(&row, record->phase);
	put_datum(&row, Int64GetDatum(state->steps), false);
	put_float(&row, state->progress);
	put_float(&row, state->train_loss);
	put_float(&row, state->valid_mae);
	put_float(&row, state->base_mae);
	put_datum(&row, TimestampTzGetDatum(record->started_at), false);
	put_datum(&row, IntervalPGetDatum(&left), isnan(state->seconds_left));
	if (!has_privs_of_role(GetUserId(), record->role) &&
		!has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS))
		memset(row.nulls + 1, true, row.count - 1);
	emit_row(result, &row);
}

Datum
transformer_training_progress(PG_FUNCTION_ARGS)
{
	InitMaterializedSRF(fcinfo, 0);
	cache_make_folder();

	DIR *folder = AllocateDir(CACHE_FOLDER);
	Record record;

	for (struct dirent *entry; (entry = ReadDir(folder, CACHE_FOLDER));)
		if (strncmp(entry->d_name, PREFIX, strlen(PREFIX)) == 0 &&
			read_record(entry->d_name, &record) && record.database == MyDatabaseId)
			emit_record((ReturnSetInfo *) fcinfo->resultinfo, &record);
	FreeDir(folder);
	return (Datum) 0;
}
