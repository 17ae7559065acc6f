/*
 * Chronos-2: one encoder over a track's history, a register and its future patches. Each layer
 * attends along time, then across the series and its covariates.
 */
#include "model/chronos2.h"

#include <math.h>
#include <string.h>

#include "model/language.h"

#define REGISTER_TOKEN 1

/* One track's rows: prefix, history, register, future. */
typedef struct Strip
{
	const Bundle *bundle;
	const Track *track;
	Scaling scaling;
	int history;
	int future;
} Strip;

/* A patch's features are its times, its values and its flags. Returns whether it has a value. */
static bool
write_features(const Chronos2 *model, const Strip *strip, int from_present, float *out)
{
	const Chronos *chronos = &model->chronos;
	const Bundle *bundle = strip->bundle;
	int first = from_present * chronos->patch;

	for (int i = 0; i < chronos->patch; i++)
		out[i] = (float) (first + i) / model->time_scale;
	out += chronos->patch;
	return first < 0 ? write_patch(chronos, strip->track->past, bundle->length,
								   bundle->length + first, strip->scaling, out)
					 : write_patch(chronos, strip->track->future, bundle->steps, first,
								   strip->scaling, out);
}

/* Prefix rows all stand just before the first patch. */
static const int *
positions_with_prefix(int prefix, int rows, Arena *arena)
{
	int *positions = NEW(arena, int, rows);

	for (int row = 0; row < rows; row++)
		positions[row] = GREATER(row - prefix, -1);
	return positions;
}

static Sequence
write_strip(const Chronos2 *model, const Strip *strip, Rows patches, Arena *arena)
{
	int prefix = model->prefix_rows;
	int rows = prefix + strip->history + model->chronos.register_rows + strip->future;
	bool *ignored = NEW_ZEROED(arena, bool, rows);
	bool any_ignored = false;

	for (int patch = 0; patch < strip->history + strip->future; patch++)
		if (!write_features(model, strip, patch - strip->history, row_at(patches, patch)) &&
			patch < strip->history)
			any_ignored = ignored[prefix + patch] = true;
	return (Sequence){
		.rows = rows,
		.keep = strip->future,
		.positions = prefix ? positions_with_prefix(prefix, rows, arena) : NULL,
		.ignored = any_ignored ? ignored : NULL,
		.joins_group = strip->track != strip->bundle->tracks,
		.history_first = prefix,
		.history_rows = strip->history,
	};
}

static void
place_strip(const Chronos2 *model, const Strip *strip, Rows embedded, Rows x, Run *run)
{
	size_t row_bytes = x.width * sizeof(float);
	int after_history = model->prefix_rows + strip->history;

	if (model->prefix_rows)
		model->write_prefix(model, strip->track, strip->bundle->length, strip->scaling,
							rows_range(x, 0, model->prefix_rows), run);
	memcpy(row_at(x, model->prefix_rows), embedded.data, strip->history * row_bytes);
	if (model->chronos.register_rows)
		memcpy(row_at(x, after_history++), row_at(model->chronos.tokens, REGISTER_TOKEN),
			   row_bytes);
	memcpy(row_at(x, after_history), row_at(embedded, strip->history), strip->future * row_bytes);
}

/* Returns the strips' future rows. */
static Rows
encode(const Chronos2 *model, const Strip *strips, int count, Run *run)
{
	const Chronos *chronos = &model->chronos;
	Sequence *sequences = NEW(run->arena, Sequence, count);
	int *firsts = NEW_ZEROED(run->arena, int, count + 1); /* among the patches */

	for (int i = 0; i < count; i++)
		firsts[i + 1] = firsts[i] + strips[i].history + strips[i].future;

	Rows patches = rows_input(run, firsts[count], 3 * chronos->patch);
	Rows x = rows_new(run, patches.count + count * (model->prefix_rows + chronos->register_rows),
					  chronos->encoder.shape.width);

	for (int i = 0; i < count; i++)
		sequences[i] =
			write_strip(model, &strips[i],
						rows_range(patches, firsts[i], firsts[i + 1] - firsts[i]), run->arena);

	ArenaMark mark = arena_mark(run->arena);
	Rows embedded = run_patch_block(run, &chronos->input, patches);

	for (int i = 0, row = 0; i < count; row += sequences[i++].rows)
		place_strip(model, &strips[i], rows_range(embedded, firsts[i], firsts[i + 1] - firsts[i]),
					rows_range(x, row, sequences[i].rows), run);
	run_release(run, mark);
	return stack_run(run, &chronos->encoder, x, &(Batch){.sequences = sequences, .count = count});
}

/* From the median outwards, each output is the softplus of the gap to the next quantile. */
static void
add_up_gaps(const Chronos2 *model, double *outputs)
{
	int median = nearest_level(&model->chronos.forecaster, 0.5);

	for (int way = -1; way <= 1; way += 2)
		for (int at = median + way; at >= 0 && at < model->chronos.forecaster.level_count;
			 at += way)
		{
			double gap = GREATER(outputs[at], 0) + log1p(exp(-fabs(outputs[at])));

			outputs[at] = outputs[at - way] + way * gap * model->gap_units[at];
		}
}

/* outputs: [future, levels * patch]. */
static void
read_quantiles(const Chronos2 *model, const Strip *strip, Rows outputs)
{
	const Bundle *bundle = strip->bundle;
	int patch = model->chronos.patch;
	int levels = model->chronos.forecaster.level_count;
	double *out = bundle->quantiles + (strip->track - bundle->tracks) * bundle->steps * levels;

	for (int step = 0; step < bundle->steps; step++, out += levels)
	{
		for (int level = 0; level < levels; level++)
			out[level] = row_at(outputs, step / patch)[level * patch + step % patch];
		if (model->gap_units)
			add_up_gaps(model, out);
		for (int level = 0; level < levels; level++)
			out[level] = unscale(&model->chronos, strip->scaling, out[level]);
	}
}

static void
chronos2_pass(const Chronos *chronos, const Bundle *bundles, int bundle_count, Run *run)
{
	const Chronos2 *model = (const Chronos2 *) chronos;
	int count = 0;

	for (int i = 0; i < bundle_count; i++)
		count += bundles[i].track_count;

	Strip *strips = NEW(run->arena, Strip, count);
	Strip *next = strips;

	for (const Bundle *bundle = bundles; bundle < bundles + bundle_count; bundle++)
		for (const Track *track = bundle->tracks; track < bundle->tracks + bundle->track_count;
			 track++)
			*next++ = (Strip){bundle, track, scaling_of(track->past, bundle->length),
							  CEIL_DIV(bundle->length, chronos->patch),
							  CEIL_DIV(bundle->steps, chronos->patch)};

	Rows outputs = run_patch_block(run, &chronos->output, encode(model, strips, count, run));

	for (int i = 0, row = 0; i < count; row += strips[i++].future)
		if (strips[i].track - strips[i].bundle->tracks < strips[i].bundle->wanted)
			read_quantiles(model, &strips[i], rows_range(outputs, row, strips[i].future));
}

#define ATTENTION(sublayer)                                                                        \
	{                                                                                              \
		.norm = sublayer "layer_norm.", .query = sublayer "self_attention.q.",                     \
		.key = sublayer "self_attention.k.", .value = sublayer "self_attention.v.",                \
		.output = sublayer "self_attention.o.",                                                    \
	}

void
chronos2_begin(Chronos2 *model, const json_t *config, Weights *weights, StackNames *names)
{
	Chronos *chronos = &model->chronos;
	const json_t *settings = chronos_read_settings(chronos, config, weights);
	int heads = config_int(config, "num_heads", 8, 1, MAX_HEADS);
	int head_size = config_int(config, "d_kv", 64, 2, MAX_HEAD_SIZE);
	float theta = (float) config_number(config, "rope_theta", 10000, 1, 1e12);
	float *frequencies = NEW(weights_arena(weights), float, head_size / 2);

	for (int i = 0; i < head_size / 2; i++)
		frequencies[i] = 1 / powf(theta, (float) (2 * i) / (float) head_size);
	chronos->encoder.shape = (StackShape){
		.layers = config_int(config, "num_layers", 6, 1, MAX_LAYERS),
		.width = config_int(config, "d_model", 512, 1, MAX_WIDTH),
		.heads = heads,
		.kv_heads = heads,
		.head_size = head_size,
		.hidden = config_int(config, "d_ff", 2048, 1, MAX_HIDDEN),
		.activation = activation_named(config_string(config, "feed_forward_proj", "relu")),
		.norm = NORM_RMS,
		.epsilon = (float) config_number(config, "layer_norm_epsilon", 1e-6, 0, 1),
		.attention_scale = 1,
		.rotary_frequencies = frequencies,
	};
	*names = (StackNames){
		.layers = "encoder.block.",
		.self = ATTENTION("layer.0."),
		.group = ATTENTION("layer.1."),
		.feed_forward_norm = "layer.2.layer_norm.",
		.feed_forward_input = "layer.2.mlp.wi.",
		.feed_forward_output = "layer.2.mlp.wo.",
		.final_norm = "encoder.final_layer_norm.",
		.narrow = NARROW_ALL | SPARSE_AFTER_RELU,
	};
	chronos->pass = chronos2_pass;
	chronos->weighs_samples = true;
	chronos->horizon = chronos->patch * config_int(settings, "max_output_patches", 1, 1, 65536);
	chronos->uses_asinh = config_bool(settings, "use_arcsinh", false);
	chronos->register_rows = config_bool(settings, "use_reg_token", false);
	chronos->forecaster.past_covariates = chronos->forecaster.known_covariates = true;
	model->time_scale = (float) config_int(settings, "time_encoding_scale",
										   chronos->forecaster.context, 1, INT_MAX);
}

void
chronos2_finish(Chronos2 *model, Model *described, Weights *weights, const StackNames *names)
{
	Chronos *chronos = &model->chronos;
	const StackShape shape = chronos->encoder.shape;

	chronos->tokens =
		weights_table(weights, "shared.weight", 1 + chronos->register_rows, shape.width);
	chronos->input =
		read_patch_block(weights, "input_patch_embedding", &shape, 3 * chronos->patch, shape.width);
	chronos->encoder = weights_stack(weights, &shape, names);
	chronos->output = read_patch_block(weights, "output_patch_embedding", &shape, shape.width,
									   chronos->forecaster.level_count * chronos->patch);
	described->forecaster = &chronos->forecaster;
}

static void
describe(Model *described, Weights *weights)
{
	Chronos2 *model = NEW_ZEROED(weights_arena(weights), Chronos2, 1);
	StackNames names;

	chronos2_begin(model, described->config, weights, &names);
	chronos2_finish(model, described, weights, &names);
}

static bool
matches(const json_t *config)
{
	return has_architecture(config, "Chronos2Model");
}

const Family chronos2_family = {"chronos-2", matches, describe};
