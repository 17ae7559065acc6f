/* transformer.attention() and transformer.attention_plot(), each for a text or for a window. */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "pg/host.h"
#include "pg/text_forms.h"
#include "text/attention_map.h"

enum
{
	ARGUMENT_INPUT,
	ARGUMENT_MODEL,
	ARGUMENT_STACK,
	ARGUMENT_LAYER,
	ARGUMENT_HEAD,
};

static int
read_stack(NullableDatum argument)
{
	if (argument.isnull)
		return EVERY;

	char *name = TextDatumGetCString(argument.value);

	for (int kind = 0; kind < MAP_STACKS; kind++)
		if (pg_strcasecmp(name, stack_names[kind]) == 0)
			return kind;
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("there is no stack \"%s\"", name),
			errhint("The stacks are encoder, decoder and cross."));
}

static AttentionMap
map_of_window(FunctionCallInfo fcinfo, AttentionFilter filter, Run *run)
{
	const char *name = PG_ARGISNULL(ARGUMENT_MODEL)
						   ? settings.forecast_model
						   : TextDatumGetCString(PG_GETARG_DATUM(ARGUMENT_MODEL));
	const Forecaster *model = acquire_model(name, CurrentMemoryContext)->model->forecaster;
	ArrayType *array = PG_GETARG_ARRAYTYPE_P(ARGUMENT_INPUT);

	if (!model)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("model \"%s\" is for text, not for forecasts", name));
	if (ARR_NDIM(array) > 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the window must be a one-dimensional array"));

	int length = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
	double *values = NEW(run->arena, double, length);
	ArrayIterator iterator = array_create_iterator(array, 0, NULL);
	Datum value;
	bool is_null;

	for (int i = 0; array_iterate(iterator, &value, &is_null); i++)
		values[i] = is_null ? NAN : DatumGetFloat8(value);
	return series_attention(model, values, length, filter, run);
}

/* It lives in the current memory context. */
static AttentionMap
map_of_call(FunctionCallInfo fcinfo)
{
	AttentionFilter filter = {
		.stack = read_stack(fcinfo->args[ARGUMENT_STACK]),
		.layer = int_option(fcinfo->args[ARGUMENT_LAYER], "layer", 1, EVERY + 1) - 1,
		.head = int_option(fcinfo->args[ARGUMENT_HEAD], "head", 1, EVERY + 1) - 1,
	};
	Run run = session_run(CurrentMemoryContext);
	Oid *types;
	int count;

	get_func_signature(fcinfo->flinfo->fn_oid, &types, &count);
	if (types[ARGUMENT_INPUT] != TEXTOID)
		return map_of_window(fcinfo, filter, &run);

	const LoadedModel *loaded =
		acquire_text_model(fcinfo->args[ARGUMENT_MODEL], true, CurrentMemoryContext);

	return text_attention(loaded->model->language, loaded->tokenizer,
						  text_to_utf8(PG_GETARG_TEXT_PP(ARGUMENT_INPUT)), filter, &run);
}

/* Converts each position's token once. `texts` has room for them and starts as zeros. */
static Datum
token_text(const Bytes *tokens, Datum *texts, int position)
{
	if (tokens && !texts[position])
		texts[position] = PointerGetDatum(utf8_to_text(tokens[position]));
	return texts[position];
}

/* Puts out the rows of one stack, from `first` on, and returns where the next one starts. */
static size_t
put_stack(ReturnSetInfo *set, const AttentionMap *map, size_t first)
{
	AttentionKind kind = map->rows[first].kind;
	AttentionExtent extent = attention_extent(map, first);
	Datum *queries = palloc0(extent.queries * sizeof(Datum));
	Datum *keys = palloc0(extent.keys * sizeof(Datum));
	Datum stack = CStringGetTextDatum(stack_names[kind]);
	bool nameless = !map->decoder_tokens;

	for (const AttentionRow *row = map->rows + first; row < map->rows + first + extent.rows; row++)
	{
		CHECK_FOR_INTERRUPTS();
		for (int key = 0; key < row->key_count; key++)
		{
			Datum values[] = {stack,
							  Int32GetDatum(row->layer + 1),
							  Int32GetDatum(row->head + 1),
							  Int32GetDatum(row->query + 1),
							  token_text(query_tokens(map, kind), queries, row->query),
							  Int32GetDatum(key + 1),
							  token_text(key_tokens(map, kind), keys, key),
							  Float8GetDatum(row->weights[key])};
			bool nulls[lengthof(values)] = {[4] = nameless, [6] = nameless};

			tuplestore_putvalues(set->setResult, set->setDesc, values, nulls);
		}
	}
	return first + extent.rows;
}

PG_FUNCTION_INFO_V1(transformer_attention);
Datum
transformer_attention(PG_FUNCTION_ARGS)
{
	InitMaterializedSRF(fcinfo, 0);
	if (PG_ARGISNULL(ARGUMENT_INPUT))
		return 0;

	MemoryContext owner = batch_context(CurrentMemoryContext);
	MemoryContext caller = MemoryContextSwitchTo(owner);
	AttentionMap map = map_of_call(fcinfo);

	for (size_t first = 0; first < map.count;)
		first = put_stack((ReturnSetInfo *) fcinfo->resultinfo, &map, first);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(owner);
	return 0;
}

PG_FUNCTION_INFO_V1(transformer_attention_plot);
Datum
transformer_attention_plot(PG_FUNCTION_ARGS)
{
	if (PG_ARGISNULL(ARGUMENT_INPUT))
		PG_RETURN_NULL();

	MemoryContext owner = batch_context(CurrentMemoryContext);
	MemoryContext caller = MemoryContextSwitchTo(owner);
	AttentionMap map = map_of_call(fcinfo);
	Bytes svg = attention_plot(&map, context_arena(owner, NO_LIMIT));

	MemoryContextSwitchTo(caller);

	text *result = cstring_to_text_with_len(svg.data, (int) svg.size);

	MemoryContextDelete(owner);
	PG_RETURN_TEXT_P(result);
}
