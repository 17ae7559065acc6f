/* The forward pass of a text model, and what the text families' descriptions share. */
#include "model/language.h"

#include <string.h>

#define OUTPUT_TENSOR "lm_head.weight"

static int *
row_positions(Arena *arena, const Batch *batch, int rows, int first)
{
	int *positions = NEW(arena, int, rows);
	int *next = positions;

	for (int i = 0; i < batch->count; i++)
		for (int row = 0; row < batch->sequences[i].rows; row++)
			*next++ = first + batch->sequences[i].past + row;
	return positions;
}

Rows
token_stack_run(Run *run, const TokenStack *stack, const int *ids, const Batch *batch)
{
	int rows = 0;

	for (int i = 0; i < batch->count; i++)
		rows += batch->sequences[i].rows;

	Rows x = embed(run, &stack->tokens, ids, rows, stack->token_scale);
	const int *positions = row_positions(run->arena, batch, rows, stack->first_position);

	if (stack->position_table.data)
		x = rows_add_gathered(run, x, stack->position_table, positions);
	else if (stack->sinusoids != SINUSOIDS_NONE)
		add_sinusoids(run, stack->sinusoids, x, positions);
	return stack_run(run, &stack->stack, normalize(run, &stack->input_norm, x), batch);
}

Rows
language_decode(Run *run, const LanguageModel *model, const int *ids, const Batch *batch)
{
	Rows x = token_stack_run(run, &model->decoder, ids, batch);
	float scale = model->output_scale;

	for (int i = 0; scale != 1 && i < x.count; i++)
	{
		float *row = row_at(x, i);

		for (int column = 0; column < x.width; column++)
			row[column] *= scale;
	}
	return x;
}

Rows
language_encode(Run *run, const LanguageModel *model, TokenIds source)
{
	Batch batch = {.sequences = &(Sequence){.rows = source.count}, .count = 1};

	return token_stack_run(run, model->encoder, source.ids, &batch);
}

Rows
language_read(Run *run, const LanguageModel *model, TokenIds source, TokenIds target, int keep)
{
	Sequence sequence = {.rows = target.count, .keep = keep};
	Batch batch = {.sequences = &sequence, .count = 1};

	if (model->encoder)
	{
		batch.memory = language_encode(run, model, source);
		sequence.memory_count = source.count;
	}
	return language_decode(run, model, target.ids, &batch);
}

static GenerationSettings
checkpoint_settings(const json_t *config, Weights *weights, const LanguageModel *language)
{
	const json_t *file = weights_json(weights, "generation_config.json");
	int tokens = language->vocabulary.rows.count;
	GenerationSettings settings = generation_defaults();

	generation_settings_read(&settings, file ? file : config, tokens, weights_arena(weights));
	if (settings.start_token == NO_TOKEN)
		settings.start_token =
			config_int(config, "decoder_start_token_id", NO_TOKEN, 0, tokens - 1);
	if (settings.start_token == NO_TOKEN && language->encoder)
		fail(FAULT_DATA, "the configuration lacks \"decoder_start_token_id\"");
	return settings;
}

void
language_finish(Model *model, LanguageModel *language, Weights *weights, OutputLayer output)
{
	const Embedding *tokens = &language->decoder.tokens;
	const char *bias = output.bias && weights_has(weights, output.bias) ? output.bias : NULL;

	/* A stored output layer wins over tying, as in transformers: the two may have been parted. */
	bool tied = strcmp(output.embedding, OUTPUT_TENSOR) == 0 ||
				(output.tied && !weights_has(weights, OUTPUT_TENSOR));

	language->vocabulary =
		weights_vocabulary(weights, tied ? output.embedding : OUTPUT_TENSOR, tied ? tokens : NULL,
						   bias, tokens->count, tokens->width);
	language->settings = checkpoint_settings(model->config, weights, language);
	model->language = language;
}

int
even_head_size(int width, int heads)
{
	if (width % heads != 0)
		fail(FAULT_DATA, "a width of %d cannot be divided among %d attention heads", width, heads);
	if (width / heads > MAX_HEAD_SIZE)
		fail(FAULT_LIMIT, "attention heads are %d wide, but the limit is %d", width / heads,
			 MAX_HEAD_SIZE);
	return width / heads;
}

const char *
first_present(Weights *weights, const char *const *names)
{
	for (const char *const *name = names; *name; name++)
		if (weights_has(weights, *name))
			return *name;
	return names[0];
}

Activation
activation_named(const char *name)
{
	static const struct
	{
		const char *name;
		Activation activation;
	} known[] = {
		{"relu", ACTIVATION_RELU},
		{"gelu", ACTIVATION_GELU},
		{"gelu_new", ACTIVATION_GELU_TANH},
		{"gelu_fast", ACTIVATION_GELU_TANH},
		{"gelu_pytorch_tanh", ACTIVATION_GELU_TANH},
		{"silu", ACTIVATION_SILU},
		{"swish", ACTIVATION_SILU},
	};

	for (int i = 0; i < COUNT_OF(known); i++)
		if (strcmp(name, known[i].name) == 0)
			return known[i].activation;
	fail_with_hint(
		FAULT_UNSUPPORTED,
		"Supported are relu, gelu, gelu_new, gelu_fast, gelu_pytorch_tanh, silu and swish.",
		"the activation \"%s\" is not supported", name);
}
