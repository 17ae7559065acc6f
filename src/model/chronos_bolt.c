/* Chronos-Bolt: T5 over patches, whose decoder answers for all steps with a single token. */
#include "model/chronos.h"

#include <string.h>

#include "model/t5.h"

#define START_TOKEN 0
#define REGISTER_TOKEN 1

typedef struct Bolt
{
	Chronos chronos;
	Stack decoder;
} Bolt;

/* Patches without a value are left out; the others keep their positions. */
static Sequence
add_patches(const Chronos *model, const Bundle *bundle, Scaling scaling, Rows *patches,
			Arena *arena)
{
	int count = CEIL_DIV(bundle->length, model->patch);
	int *positions = NEW(arena, int, count + 1);
	int rows = 0;

	for (int patch = 0; patch < count; patch++)
		if (write_patch(model, bundle->tracks->past, bundle->length,
						bundle->length - (count - patch) * model->patch, scaling,
						row_at(*patches, patches->count + rows)))
			positions[rows++] = patch;
	positions[rows] = count;
	patches->count += rows;
	return (Sequence){.rows = rows + model->register_rows,
					  .positions = rows < count ? positions : NULL};
}

static Rows
encode(const Chronos *model, const Bundle *bundles, const Scaling *scalings, Sequence *sequences,
	   int count, Run *run)
{
	int most = 0, rows = 0;

	for (int i = 0; i < count; i++)
		most += CEIL_DIV(bundles[i].length, model->patch);

	Rows patches = rows_range(rows_input(run, most, 2 * model->patch), 0, 0);

	for (int i = 0; i < count; i++)
	{
		sequences[i] = add_patches(model, &bundles[i], scalings[i], &patches, run->arena);
		rows += sequences[i].rows;
	}

	Rows x = rows_new(run, rows, model->encoder.shape.width);
	ArenaMark mark = arena_mark(run->arena);
	Rows embedded = run_patch_block(run, &model->input, patches);

	for (int i = 0, row = 0, patch = 0; i < count; i++)
		for (int left = sequences[i].rows; left > 0; left--)
			memcpy(row_at(x, row++),
				   left > model->register_rows ? row_at(embedded, patch++)
											   : row_at(model->tokens, REGISTER_TOKEN),
				   x.width * sizeof(float));
	run_release(run, mark);
	return stack_run(run, &model->encoder, x, &(Batch){.sequences = sequences, .count = count});
}

static void
bolt_pass(const Chronos *model, const Bundle *bundles, int count, Run *run)
{
	Scaling *scalings = NEW(run->arena, Scaling, count);
	Sequence *sequences = NEW(run->arena, Sequence, count);
	int *starts = NEW(run->arena, int, count);
	Batch batch = {.sequences = sequences, .count = count, .single_rows = true};
	int levels = model->forecaster.level_count;

	for (int i = 0; i < count; i++)
		scalings[i] = scaling_of(bundles[i].tracks->past, bundles[i].length);
	batch.memory = encode(model, bundles, scalings, sequences, count, run);
	for (int i = 0, first = 0; i < count; first += sequences[i++].memory_count)
	{
		sequences[i] =
			(Sequence){.rows = 1, .memory_first = first, .memory_count = sequences[i].rows};
		starts[i] = START_TOKEN;
	}

	Rows x = stack_run(run, &((const Bolt *) model)->decoder,
					   rows_gather(run, model->tokens, starts, count), &batch);
	Rows outputs = run_patch_block(run, &model->output, x); /* [count, levels * horizon] */

	for (int i = 0; i < count; i++)
		for (int step = 0; step < bundles[i].steps; step++)
			for (int level = 0; level < levels; level++)
				bundles[i].quantiles[step * levels + level] =
					unscale(model, scalings[i], row_at(outputs, i)[level * model->horizon + step]);
}

static void
describe(Model *described, Weights *weights)
{
	Bolt *bolt = NEW_ZEROED(weights_arena(weights), Bolt, 1);
	Chronos *model = &bolt->chronos;
	const json_t *settings = chronos_read_settings(model, described->config, weights);
	StackShape encoder = t5_shape(described->config, false);
	StackShape decoder = t5_shape(described->config, true);

	encoder.thin_heads = decoder.thin_heads = decoder.single_rows = true;
	model->pass = bolt_pass;
	model->horizon = config_int(settings, "prediction_length", REQUIRED, 1, MAX_HORIZON);
	model->register_rows = config_bool(settings, "use_reg_token", false);
	model->tokens =
		weights_table(weights, "shared.weight", 1 + model->register_rows, encoder.width);
	model->input = read_patch_block(weights, "input_patch_embedding", &encoder, 2 * model->patch,
									encoder.width);
	model->encoder = t5_stack(weights, &encoder, true);
	bolt->decoder = t5_stack(weights, &decoder, true);
	model->output = read_patch_block(weights, "output_patch_embedding", &encoder, encoder.width,
									 model->forecaster.level_count * model->horizon);
	described->forecaster = &model->forecaster;
}

static bool
matches(const json_t *config)
{
	return has_architecture(config, "ChronosBoltModelForForecasting");
}

const Family chronos_bolt_family = {"chronos-bolt", matches, describe};
