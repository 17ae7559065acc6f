/* The module's start-up, and the bridge between the core's faults and memory and the server's. */
#include "postgres.h"

#include <unicode/utf8.h>

#include "access/parallel.h"
#include "catalog/namespace.h"
#include "fmgr.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "kernel/pool.h"
#include "pg/cache.h"
#include "pg/host.h"
#include "pg/read_ahead.h"
#include "pg/hub.h"

PG_MODULE_MAGIC;

#define DEFAULT_THREADS 4

Settings settings;

void _PG_init(void);

char *
utf8_to_cstring(const char *utf8)
{
	return text_to_cstring(utf8_to_text((Bytes){utf8, strlen(utf8)}));
}

static void
report_fault(const Fault *fault)
{
	static const int sqlstates[] = {
		[FAULT_ARGUMENT] = ERRCODE_INVALID_PARAMETER_VALUE,
		[FAULT_DATA] = ERRCODE_DATA_EXCEPTION,
		[FAULT_LIMIT] = ERRCODE_PROGRAM_LIMIT_EXCEEDED,
		[FAULT_UNSUPPORTED] = ERRCODE_FEATURE_NOT_SUPPORTED,
		[FAULT_MEMORY] = ERRCODE_OUT_OF_MEMORY,
		[FAULT_IO] = ERRCODE_IO_ERROR,
		[FAULT_CANCELLED] = ERRCODE_QUERY_CANCELED,
	};

	/* The server knows better why the statement is ending. */
	CHECK_FOR_INTERRUPTS();

	char *message = utf8_to_cstring(fault->message);
	char *hint = utf8_to_cstring(fault->hint);

	ereport(ERROR, errcode(sqlstates[fault->kind]), errmsg("%s", message),
			*hint ? errhint("%s", hint) : 0);
}

static void
serve_interrupts(void)
{
	CHECK_FOR_INTERRUPTS();
}

void
interruptible_sleep(int milliseconds)
{
	TimestampTz end = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), milliseconds);

	for (long left = milliseconds; left > 0;
		 left = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), end))
	{
		WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, left,
				  PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
}

static bool
cancel_pending(void)
{
	return (QueryCancelPending || ProcDiePending) && INTERRUPTS_CAN_BE_PROCESSED();
}

static void
define_settings(void)
{
	static const struct config_enum_entry precisions[] = {
		{"fast", PRECISION_FAST, false}, {"exact", PRECISION_EXACT, false}, {NULL, 0, false}};

	DefineCustomStringVariable(
		"transformer.forecast_model", "The model for forecasts that name none.", NULL,
		&settings.forecast_model, "builtin", PGC_USERSET, 0, NULL, NULL, NULL);
	DefineCustomStringVariable("transformer.text_model", "The model for text calls that name none.",
							   "Empty means the only loaded model that fits.", &settings.text_model,
							   "", PGC_USERSET, 0, NULL, NULL, NULL);
	DefineCustomEnumVariable("transformer.precision", "The arithmetic that models run in.",
							 "exact is float32; fast uses 8-bit and 16-bit integers.",
							 &settings.precision, PRECISION_FAST, precisions, PGC_USERSET, 0, NULL,
							 NULL, NULL);
	DefineCustomIntVariable("transformer.threads", "Threads for one statement.",
							"transformer.max_threads caps it.", &settings.threads,
							Min(usable_cores(), DEFAULT_THREADS), 1, MAX_THREADS, PGC_USERSET, 0,
							NULL, NULL, NULL);
	DefineCustomIntVariable("transformer.max_threads", "The most threads a statement may use.",
							NULL, &settings.max_threads, Min(usable_cores(), MAX_THREADS), 1,
							MAX_THREADS, PGC_SUSET, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("transformer.work_mem", "Working memory for one statement.",
							"Batches shrink to fit.", &settings.work_mem, 256 * 1024, 1024,
							MAX_KILOBYTES, PGC_USERSET, GUC_UNIT_KB, NULL, NULL, NULL);
	DefineCustomIntVariable("transformer.train_mem", "Working memory for training.", NULL,
							&settings.train_mem, 2048 * 1024, 1024, MAX_KILOBYTES, PGC_USERSET,
							GUC_UNIT_KB, NULL, NULL, NULL);
}

void
_PG_init(void)
{
	static const Host server = {report_fault, serve_interrupts, cancel_pending};

	set_host(&server);
	define_settings();
	define_cache_settings();
	read_ahead_start();
	define_hub_settings();
	MarkGUCPrefixReserved("transformer");
}

static void
destroy_arena(void *arena)
{
	if (arena)
		arena_destroy(arena);
	pool_trim();
}

Arena *
context_arena(MemoryContext owner, size_t limit)
{
	MemoryContextCallback *callback = MemoryContextAllocZero(owner, sizeof(*callback));

	callback->func = destroy_arena;
	MemoryContextRegisterResetCallback(owner, callback);
	callback->arg = arena_create(limit);
	return callback->arg;
}

Run
session_run(MemoryContext owner)
{
	size_t memory = (size_t) settings.work_mem * 1024;

	return (Run){
		.arena = context_arena(owner, memory),
		/* A parallel query already has a process for each core that it may use. */
		.threads = IsParallelWorker() ? 1 : Min(settings.threads, settings.max_threads),
		.memory = memory,
	};
}

Bytes
text_to_utf8(const text *value)
{
	const char *data = VARDATA_ANY(value);
	size_t size = VARSIZE_ANY_EXHDR(value);
	const char *utf8 = pg_server_to_any(data, (int) size, PG_UTF8);

	return (Bytes){utf8, utf8 == data ? size : strlen(utf8)};
}

/* Appends one character in the database's encoding, or "?" if that lacks it. */
static void
append_converted(StringInfo out, Oid conversion, const char *character, int size)
{
	unsigned char converted[MAX_CONVERSION_GROWTH * MAX_MULTIBYTE_CHAR_LEN + 1];
	bool exists = pg_do_encoding_conversion_buf(conversion, PG_UTF8, GetDatabaseEncoding(),
												(unsigned char *) character, size, converted,
												sizeof converted, true) == size;

	appendStringInfoString(out, exists ? (char *) converted : "?");
}

text *
utf8_to_text(Bytes utf8)
{
	int encoding = GetDatabaseEncoding();
	Oid conversion = encoding == PG_UTF8 || encoding == PG_SQL_ASCII
						 ? InvalidOid
						 : FindDefaultConversionProc(PG_UTF8, encoding);
	StringInfoData out;

	initStringInfo(&out);
	appendStringInfoSpaces(&out, VARHDRSZ);
	for (size_t next = 0; next < utf8.size;)
	{
		size_t start = next;
		UChar32 code;

		U8_NEXT((const uint8_t *) utf8.data, next, utf8.size, code);

		const char *character = code < 0 ? "\xEF\xBF\xBD" : utf8.data + start;
		int size = code < 0 ? 3 : (int) (next - start);

		if (size > 1 && OidIsValid(conversion))
			append_converted(&out, conversion, character, size);
		else if (code != 0)
			appendBinaryStringInfo(&out, character, size);
	}
	SET_VARSIZE(out.data, out.len);
	return (text *) out.data;
}
