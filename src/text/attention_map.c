/* Runs a model under a probe that copies its attention weights. */
#include "text/attention_map.h"

#include <math.h>
#include <stdlib.h>

/* The most that an encoder-decoder writes for its decoder's weights to be shown. */
#define LONGEST_ANSWER 128

const char *const stack_names[MAP_STACKS] = {
	[ATTENTION_ENCODER] = "encoder", [ATTENTION_DECODER] = "decoder", [ATTENTION_CROSS] = "cross"};

typedef struct Recorder
{
	Probe probe;
	AttentionFilter filter;
	Arena *arena; /* its own, as the run's is released layer by layer */
	size_t bytes_left;
	AttentionMap map;
	size_t capacity;
	int layers; /* the most seen, also where the filter does not match */
	int heads;
} Recorder;

static bool
passes(int wanted, int value)
{
	return wanted == EVERY || wanted == value;
}

static void
record(Probe *probe, const AttentionRow *row)
{
	Recorder *recorder = (Recorder *) probe;
	AttentionMap *map = &recorder->map;

	/* The rows' array grows by doubling, which takes up to four times their size. */
	size_t bytes = row->key_count * sizeof(float) + 4 * sizeof(AttentionRow);

	if (row->sequence > 0 || row->kind >= MAP_STACKS || !passes(recorder->filter.stack, row->kind))
		return;
	recorder->layers = GREATER(recorder->layers, row->layer + 1);
	recorder->heads = GREATER(recorder->heads, row->head + 1);
	if (!passes(recorder->filter.layer, row->layer) || !passes(recorder->filter.head, row->head))
		return;
	if (bytes > recorder->bytes_left)
		fail_with_hint(
			FAULT_LIMIT,
			"Choose a layer or a head, shorten the input, or raise transformer.work_mem.",
			"the attention weights do not fit in the working memory");
	recorder->bytes_left -= bytes;
	map->rows =
		arena_grow(recorder->arena, map->rows, &recorder->capacity, map->count + 1, sizeof(*row));
	map->rows[map->count] = *row;
	map->rows[map->count++].weights =
		arena_copy(recorder->arena, row->weights, row->key_count, sizeof(float));
}

static Recorder
recorder_for(const Run *run, AttentionFilter filter)
{
	return (Recorder){
		.probe = {record},
		.filter = filter,
		.arena = arena_nested(run->arena),
		.bytes_left = run->memory,
	};
}

static int
compare_rows(const void *left, const void *right)
{
	const AttentionRow *a = left;
	const AttentionRow *b = right;

	return a->kind != b->kind	  ? (int) a->kind - (int) b->kind
		   : a->layer != b->layer ? a->layer - b->layer
		   : a->head != b->head	  ? a->head - b->head
								  : a->query - b->query;
}

static AttentionMap
recorded(Recorder *recorder)
{
	AttentionFilter filter = recorder->filter;

	if (recorder->layers == 0)
		fail(FAULT_ARGUMENT, "the model has no %s attention",
			 filter.stack == EVERY ? "visible" : stack_names[filter.stack]);
	if (filter.layer >= recorder->layers)
		fail(FAULT_ARGUMENT, "layer is %d, but the model has %d", filter.layer + 1,
			 recorder->layers);
	if (recorder->map.count == 0)
		fail(FAULT_ARGUMENT, "head is %d, but the model has %d", filter.head + 1, recorder->heads);
	qsort(recorder->map.rows, recorder->map.count, sizeof(AttentionRow), compare_rows);
	return recorder->map;
}

/* The start token and the answer, short of its last token: what the decoder read to write it. */
static TokenIds
read_while_answering(const LanguageModel *model, TokenIds input, Run *run)
{
	GenerationRequest request = {
		.input = input,
		.beams = 1,
		.max_tokens = LESSER(LONGEST_ANSWER, generation_room(model, input.count)),
	};
	GenerationResult result;

	generate(model, &request, 1, &result, run);

	int *ids = NEW(run->arena, int, result.output.count);

	for (int i = 0; i < result.output.count; i++)
		ids[i] = i == 0 ? model->settings.start_token : result.output.ids[i - 1];
	return (TokenIds){ids, result.output.count};
}

static const Bytes *
token_names(const Tokenizer *tokenizer, TokenIds tokens, Arena *arena)
{
	Bytes *names = NEW(arena, Bytes, tokens.count);

	for (int i = 0; i < tokens.count; i++)
		names[i] = tokenizer_token_display(tokenizer, tokens.ids[i], arena);
	return names;
}

AttentionMap
text_attention(const LanguageModel *model, const Tokenizer *tokenizer, Bytes text,
			   AttentionFilter filter, Run *run)
{
	Recorder recorder = recorder_for(run, filter);
	TokenIds input = prompt_tokens(model, tokenizer, (Prompt){.text = text}, recorder.arena);
	TokenIds target = model->encoder && filter.stack != ATTENTION_ENCODER
						  ? read_while_answering(model, input, run)
						  : decoder_prompt(model, input);
	Run probed = *run;

	probed.probe = &recorder.probe;
	language_read(&probed, model, input, target, 0);
	recorder.map.encoder_tokens = token_names(tokenizer, input, recorder.arena);
	recorder.map.decoder_tokens = token_names(tokenizer, target, recorder.arena);
	return recorded(&recorder);
}

/* The window without missing values at its ends, as a model takes it. */
static ForecastCase
case_for(const Forecaster *model, const double *values, int length)
{
	int present = 0;

	for (; length > 0 && isnan(values[0]); length--)
		values++;
	while (length > 0 && isnan(values[length - 1]))
		length--;
	for (int i = 0; i < length; i++)
	{
		if (isinf(values[i]))
			fail(FAULT_ARGUMENT, "the window holds an infinite value");
		present += !isnan(values[i]);
	}
	if (present < GREATER(model->min_points, 1))
		fail(FAULT_ARGUMENT, "the window has %d values, but the model needs %d", present,
			 GREATER(model->min_points, 1));
	return (ForecastCase){.values = values, .length = length, .horizon = 1};
}

AttentionMap
series_attention(const Forecaster *model, const double *values, int length, AttentionFilter filter,
				 Run *run)
{
	Recorder recorder = recorder_for(run, filter);
	ForecastCase raw = case_for(model, values, length);
	ForecastCase prepared;
	Run probed = *run;

	if (!prepare_case(model, &raw, &prepared, run->arena))
		fail(FAULT_ARGUMENT,
			 "the window is constant, and a constant is forecast without the model");
	prepared.quantiles = NEW(run->arena, double, model->level_count);
	probed.probe = &recorder.probe;
	model->predict(model, &prepared, 1, &probed);
	return recorded(&recorder);
}

AttentionExtent
attention_extent(const AttentionMap *map, size_t first)
{
	AttentionExtent extent = {0, 1, 1};

	for (size_t i = first; i < map->count && map->rows[i].kind == map->rows[first].kind; i++)
	{
		extent.rows++;
		extent.queries = GREATER(extent.queries, map->rows[i].query + 1);
		extent.keys = GREATER(extent.keys, map->rows[i].key_count);
	}
	return extent;
}
