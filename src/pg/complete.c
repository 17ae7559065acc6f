/* complete() in its three forms, transformer.generate() and next_tokens(). */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "common/pg_prng.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "pg/host.h"
#include "pg/text_forms.h"
#include "text/completion.h"

#define DEFAULT_MAX_TOKENS 64
#define DEFAULT_NEXT_TOKENS 10
#define MAX_STOP_STRINGS 64

enum
{
	COMPLETE_PROMPT,
	COMPLETE_MODEL,
	COMPLETE_MAX_TOKENS,
	COMPLETE_SAMPLING, /* temperature, top_k, top_p, seed */
	COMPLETE_STOP = COMPLETE_SAMPLING + 4,
	COMPLETE_BEAMS,
	COMPLETE_CHAT,
	COMPLETE_SYSTEM,
};

enum
{
	GENERATE_IDS,
	GENERATE_MODEL,
	GENERATE_MAX_TOKENS,
	GENERATE_BEAMS,
	GENERATE_SAMPLING,
	GENERATE_FIRST_TOKEN = GENERATE_SAMPLING + 4,
};

enum
{
	NEXT_PROMPT,
	NEXT_MODEL,
	NEXT_K,
	NEXT_CHAT,
	NEXT_SYSTEM,
};

static Sampling
read_sampling(const NullableDatum *arguments)
{
	Sampling sampling = {
		.temperature = arguments[0].isnull ? 0 : DatumGetFloat8(arguments[0].value),
		.top_k = int_option(arguments[1], "top_k", 0, 0),
		.top_p = arguments[2].isnull ? 1 : DatumGetFloat8(arguments[2].value),
	};

	if (!isfinite(sampling.temperature) || sampling.temperature < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("temperature is %g, but must be a finite number from 0 up",
					   sampling.temperature));
	if (!(sampling.top_p > 0 && sampling.top_p <= 1))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("top_p is %g, but must be above 0 and at most 1", sampling.top_p));
	if (sampling.temperature > 0)
		sampling.seed = arguments[3].isnull ? pg_prng_uint64(&pg_global_prng_state)
											: (uint64) DatumGetInt64(arguments[3].value);
	return sampling;
}

static Bytes
text_option(NullableDatum argument)
{
	return argument.isnull ? (Bytes){0} : text_to_utf8(DatumGetTextPP(argument.value));
}

static Prompt
read_prompt(NullableDatum text, NullableDatum chat, NullableDatum system)
{
	return (Prompt){text_option(text), !chat.isnull && DatumGetBool(chat.value),
					text_option(system)};
}

static const Bytes *
read_stops(NullableDatum argument, int *count)
{
	Datum *texts;
	bool *nulls;

	if (argument.isnull)
		return NULL;

	ArrayType *array = DatumGetArrayTypeP(argument.value);
	int given = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));

	if (given > MAX_STOP_STRINGS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("there are %d stop strings, but the limit is %d", given, MAX_STOP_STRINGS));
	deconstruct_array(array, TEXTOID, -1, false, TYPALIGN_INT, &texts, &nulls, count);

	Bytes *stops = palloc(*count * sizeof(Bytes));

	for (int i = 0; i < *count; i++)
		stops[i] = text_option((NullableDatum){texts[i], nulls[i]});
	return stops;
}

static void
complete_calls(TextCall *calls, int count)
{
	const LoadedModel *loaded =
		acquire_text_model(calls[0].arguments[COMPLETE_MODEL], true, CurrentMemoryContext);
	Completion *items = palloc(count * sizeof(Completion));
	Run run = session_run(CurrentMemoryContext);

	for (int i = 0; i < count; i++)
	{
		const NullableDatum *arguments = calls[i].arguments;

		items[i] = (Completion){
			.prompt = read_prompt(arguments[COMPLETE_PROMPT], arguments[COMPLETE_CHAT],
								  arguments[COMPLETE_SYSTEM]),
			.max_tokens =
				int_option(arguments[COMPLETE_MAX_TOKENS], "max_tokens", 1, DEFAULT_MAX_TOKENS),
			.beams = int_option(arguments[COMPLETE_BEAMS], "beams", 1, 0),
			.sampling = read_sampling(arguments + COMPLETE_SAMPLING),
		};
		items[i].stops = read_stops(arguments[COMPLETE_STOP], &items[i].stop_count);
	}
	complete_prompts(loaded->model->language, loaded->tokenizer, items, count, &run,
					 context_arena(CurrentMemoryContext, NO_LIMIT));
	for (int i = 0; i < count; i++)
		calls[i].result = utf8_to_text(items[i].output);
}

const TextOperation completion = {complete_calls, .varying = ~(1U << COMPLETE_MODEL)};

PG_FUNCTION_INFO_V1(transformer_complete);
Datum
transformer_complete(PG_FUNCTION_ARGS)
{
	return text_form_scalar(fcinfo, &completion);
}

PG_FUNCTION_INFO_V1(transformer_complete_array);
Datum
transformer_complete_array(PG_FUNCTION_ARGS)
{
	return text_form_array(fcinfo, &completion);
}

PG_FUNCTION_INFO_V1(transformer_complete_window);
Datum
transformer_complete_window(PG_FUNCTION_ARGS)
{
	return text_form_window(fcinfo, &completion);
}

static void
generate_calls(TextCall *calls, int count)
{
	const NullableDatum *shared = calls[0].arguments;
	const LanguageModel *model =
		acquire_text_model(shared[GENERATE_MODEL], false, CurrentMemoryContext)->model->language;
	GenerationSettings rules = model->settings;
	GenerationRequest *requests = palloc(count * sizeof(GenerationRequest));
	GenerationResult *results = palloc(count * sizeof(GenerationResult));
	Run run = session_run(CurrentMemoryContext);

	if (!model->encoder && !shared[GENERATE_FIRST_TOKEN].isnull)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("first_token is for encoder-decoder models"),
				errhint("Append the token to the ids."));
	rules.forced_first =
		int_option(shared[GENERATE_FIRST_TOKEN], "first_token", 0, rules.forced_first);
	for (int i = 0; i < count; i++)
	{
		const NullableDatum *arguments = calls[i].arguments;

		requests[i] = (GenerationRequest){
			.input = array_to_ids(arguments[GENERATE_IDS].value),
			.settings = &rules,
			.max_tokens =
				int_option(arguments[GENERATE_MAX_TOKENS], "max_tokens", 1, DEFAULT_MAX_TOKENS),
			.beams = int_option(arguments[GENERATE_BEAMS], "beams", 1, 0),
			.sampling = read_sampling(arguments + GENERATE_SAMPLING),
		};
	}
	generate(model, requests, count, results, &run);
	for (int i = 0; i < count; i++)
		calls[i].result = (struct varlena *) DatumGetPointer(ids_to_array(results[i].output));
}

const TextOperation generation = {generate_calls,
								  .varying = ~(1U << GENERATE_MODEL | 1U << GENERATE_FIRST_TOKEN)};

PG_FUNCTION_INFO_V1(transformer_generate);
Datum
transformer_generate(PG_FUNCTION_ARGS)
{
	return text_form_scalar(fcinfo, &generation);
}

PG_FUNCTION_INFO_V1(transformer_next_tokens);
Datum
transformer_next_tokens(PG_FUNCTION_ARGS)
{
	const NullableDatum *arguments = fcinfo->args;
	ReturnSetInfo *set = (ReturnSetInfo *) fcinfo->resultinfo;

	InitMaterializedSRF(fcinfo, 0);
	if (PG_ARGISNULL(NEXT_PROMPT))
		return 0;

	MemoryContext owner = batch_context(CurrentMemoryContext);
	MemoryContext caller = MemoryContextSwitchTo(owner);
	int k = int_option(arguments[NEXT_K], "k", 1, DEFAULT_NEXT_TOKENS);
	const LoadedModel *loaded = acquire_text_model(arguments[NEXT_MODEL], true, owner);
	const LanguageModel *model = loaded->model->language;
	Prompt prompt =
		read_prompt(arguments[NEXT_PROMPT], arguments[NEXT_CHAT], arguments[NEXT_SYSTEM]);
	Arena *texts = context_arena(owner, NO_LIMIT);
	Run run = session_run(owner);
	BestTokens likeliest =
		likeliest_tokens(model, prompt_tokens(model, loaded->tokenizer, prompt, texts), k, &run);

	for (const TokenScore *next = likeliest.best; next < likeliest.best + likeliest.count; next++)
	{
		Datum values[] = {
			PointerGetDatum(
				utf8_to_text(tokenizer_token_display(loaded->tokenizer, next->token, texts))),
			Int32GetDatum(next->token),
			Float8GetDatum(next->logit),
			Float8GetDatum(exp((double) next->logit - likeliest.log_total)),
		};

		CHECK_FOR_INTERRUPTS();
		tuplestore_putvalues(set->setResult, set->setDesc, values, (bool[lengthof(values)]){0});
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(owner);
	return 0;
}
