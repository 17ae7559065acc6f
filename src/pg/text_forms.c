/* Gathers SQL calls into batches for a text operation, and hands the results back in order. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "windowapi.h"

#include "pg/text_forms.h"

/* A window reads this many rows ahead at first, so that a LIMIT wastes little, and then more. */
#define FIRST_READ_AHEAD 64
#define READ_AHEAD_GROWTH 4

Signature
signature_of(Oid function)
{
	Signature signature;
	Oid *types;

	get_func_signature(function, &types, &signature.count);
	for (int i = 0; i < signature.count; i++)
		get_typlenbyval(types[i], &signature.length[i], &signature.by_value[i]);
	pfree(types);
	return signature;
}

int
int_option(NullableDatum argument, const char *name, int least, int fallback)
{
	if (argument.isnull)
		return fallback;
	if (DatumGetInt32(argument.value) < least)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s is %d, but must be at least %d", name, DatumGetInt32(argument.value),
					   least));
	return DatumGetInt32(argument.value);
}

MemoryContext
batch_context(MemoryContext parent)
{
	return AllocSetContextCreate(parent, "transformer text batch", ALLOCSET_DEFAULT_SIZES);
}

static const NullableDatum *
detoasted(const Signature *signature, const NullableDatum *arguments)
{
	NullableDatum *plain = palloc(signature->count * sizeof(NullableDatum));

	for (int i = 0; i < signature->count; i++)
	{
		plain[i] = arguments[i];
		if (!plain[i].isnull && signature->length[i] == -1)
			plain[i].value = PointerGetDatum(PG_DETOAST_DATUM(plain[i].value));
	}
	return plain;
}

static bool
can_share_run(const TextOperation *operation, const Signature *signature, const NullableDatum *a,
			  const NullableDatum *b)
{
	for (int i = 1; i < signature->count; i++)
	{
		if (operation->varying >> i & 1)
			continue;
		if (a[i].isnull != b[i].isnull ||
			(!a[i].isnull &&
			 !datumIsEqual(a[i].value, b[i].value, signature->by_value[i], signature->length[i])))
			return false;
	}
	return true;
}

/* Runs the group, and copies its results into `destination`. */
static void
run_group(const TextOperation *operation, TextCall *group, int count, MemoryContext destination)
{
	MemoryContext context = batch_context(CurrentMemoryContext);
	MemoryContext caller = MemoryContextSwitchTo(context);

	operation->run(group, count);
	MemoryContextSwitchTo(destination);
	for (int i = 0; i < count; i++)
		if (group[i].result)
			group[i].result = DatumGetTextPCopy(PointerGetDatum(group[i].result));
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

void
text_calls_run(const TextOperation *operation, Oid function, TextCall *calls, int count)
{
	MemoryContext context = batch_context(CurrentMemoryContext);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Signature signature = signature_of(function);
	const NullableDatum **unanswered = palloc(count * sizeof(*unanswered));
	TextCall *group = palloc(count * sizeof(TextCall));
	int *members = palloc(count * sizeof(int));

	for (int i = 0; i < count; i++)
	{
		calls[i].result = NULL;
		unanswered[i] =
			calls[i].arguments[0].isnull ? NULL : detoasted(&signature, calls[i].arguments);
	}
	for (int first = 0; first < count; first++)
	{
		const NullableDatum *leader = unanswered[first];
		int size = 0;

		CHECK_FOR_INTERRUPTS();
		for (int i = first; leader && i < count; i++)
			if (unanswered[i] && can_share_run(operation, &signature, leader, unanswered[i]))
			{
				members[size] = i;
				group[size++] = (TextCall){.arguments = unanswered[i]};
				unanswered[i] = NULL;
			}
		if (size > 0)
			run_group(operation, group, size, caller);
		for (int i = 0; i < size; i++)
			calls[members[i]].result = group[i].result;
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

/* Of those that vary in length, which are detoasted. */
static size_t
argument_bytes(const Signature *signature, const NullableDatum *arguments)
{
	size_t bytes = 0;

	for (int i = 0; i < signature->count; i++)
		if (!arguments[i].isnull && signature->length[i] == -1)
			bytes += VARSIZE_ANY(DatumGetPointer(arguments[i].value));
	return bytes;
}

static Datum
text_or_null(FunctionCallInfo fcinfo, const text *result)
{
	fcinfo->isnull = !result;
	return PointerGetDatum(result);
}

Datum
text_form_scalar(FunctionCallInfo fcinfo, const TextOperation *operation)
{
	TextCall call = {.arguments = fcinfo->args};

	text_calls_run(operation, fcinfo->flinfo->fn_oid, &call, 1);
	return text_or_null(fcinfo, call.result);
}

Datum
text_form_array(FunctionCallInfo fcinfo, const TextOperation *operation)
{
	if (PG_ARGISNULL(0))
		PG_RETURN_NULL();

	ArrayType *array = PG_GETARG_ARRAYTYPE_P(0);
	Signature signature = signature_of(fcinfo->flinfo->fn_oid);
	NullableDatum options[FUNC_MAX_ARGS] = {{.isnull = true}};
	Datum *texts;
	bool *nulls;
	int total;

	memcpy(options + 1, fcinfo->args + 1, (signature.count - 1) * sizeof(NullableDatum));
	deconstruct_array(array, TEXTOID, -1, false, TYPALIGN_INT, &texts, &nulls, &total);

	const NullableDatum *shared = detoasted(&signature, options);
	TextCall *calls = palloc(Min(total, MAX_BATCH_CALLS) * sizeof(TextCall));
	NullableDatum *arguments = palloc(sizeof(NullableDatum) * signature.count * MAX_BATCH_CALLS);

	for (int first = 0, count; first < total; first += count)
	{
		size_t bytes = 0;

		for (count = 0; first + count < total && count < MAX_BATCH_CALLS && bytes < MAX_BATCH_BYTES;
			 count++)
		{
			NullableDatum *own = arguments + (size_t) count * signature.count;

			memcpy(own, shared, signature.count * sizeof(NullableDatum));
			own[0] = (NullableDatum){texts[first + count], nulls[first + count]};
			bytes += argument_bytes(&signature, own);
			calls[count].arguments = own;
		}
		text_calls_run(operation, fcinfo->flinfo->fn_oid, calls, count);
		for (int i = 0; i < count; i++)
		{
			texts[first + i] = PointerGetDatum(calls[i].result);
			nulls[first + i] = !calls[i].result;
		}
	}
	PG_RETURN_ARRAYTYPE_P(construct_md_array(texts, nulls, ARR_NDIM(array), ARR_DIMS(array),
											 ARR_LBOUND(array), TEXTOID, -1, false, TYPALIGN_INT));
}

/* Answers for the partition's rows from `first` on. It starts as zeros. */
typedef struct ReadAhead
{
	MemoryContext context;
	int64 first;
	int count;
	TextCall *calls;
} ReadAhead;

/* Copies the arguments at a row `offset` past the current one. NULL past the partition's end. */
static const NullableDatum *
read_arguments(WindowObject window, const Signature *signature, int offset)
{
	NullableDatum *arguments = palloc(signature->count * sizeof(NullableDatum));

	for (int i = 0; i < signature->count; i++)
	{
		bool is_out;
		Datum value = WinGetFuncArgInPartition(window, i, offset, WINDOW_SEEK_CURRENT, false,
											   &arguments[i].isnull, &is_out);

		if (is_out)
			return NULL;
		if (arguments[i].isnull)
			value = 0;
		else if (signature->length[i] == -1)
			value = PointerGetDatum(PG_DETOAST_DATUM_COPY(value));
		else
			value = datumCopy(value, signature->by_value[i], signature->length[i]);
		arguments[i].value = value;
	}
	return arguments;
}

static void
read_ahead(FunctionCallInfo fcinfo, const TextOperation *operation, ReadAhead *ahead)
{
	WindowObject window = PG_WINDOW_OBJECT();
	Signature signature = signature_of(fcinfo->flinfo->fn_oid);
	int wanted = Min(Max(FIRST_READ_AHEAD, ahead->count * READ_AHEAD_GROWTH), MAX_BATCH_CALLS);
	size_t bytes = 0;

	if (ahead->context)
		MemoryContextReset(ahead->context);
	else
		ahead->context = batch_context(GetMemoryChunkContext(ahead));

	MemoryContext caller = MemoryContextSwitchTo(ahead->context);

	ahead->first = WinGetCurrentPosition(window);
	ahead->calls = palloc(wanted * sizeof(TextCall));
	WinSetMarkPosition(window, ahead->first);
	for (ahead->count = 0; ahead->count < wanted && bytes < MAX_BATCH_BYTES; ahead->count++)
	{
		const NullableDatum *arguments = read_arguments(window, &signature, ahead->count);

		if (!arguments)
			break;
		ahead->calls[ahead->count].arguments = arguments;
		bytes += argument_bytes(&signature, arguments);
	}
	text_calls_run(operation, fcinfo->flinfo->fn_oid, ahead->calls, ahead->count);
	MemoryContextSwitchTo(caller);
}

Datum
text_form_window(FunctionCallInfo fcinfo, const TextOperation *operation)
{
	WindowObject window = PG_WINDOW_OBJECT();
	ReadAhead *ahead = WinGetPartitionLocalMemory(window, sizeof(ReadAhead));
	int64 position = WinGetCurrentPosition(window);

	if (position >= ahead->first + ahead->count)
		read_ahead(fcinfo, operation, ahead);

	const text *result = ahead->calls[position - ahead->first].result;

	return text_or_null(fcinfo, result ? DatumGetTextPCopy(PointerGetDatum(result)) : NULL);
}
