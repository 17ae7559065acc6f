/*
 * The classic price model. It reads a window as (value - last value) / the window's standard
 * deviation, and gives each future step's quantiles in the same units. The decoder is causal. Its
 * input is zero at the first step; later it is the previous median if decoding is iterative, and
 * zero again if it is direct. docs/training.md has the same model in PyTorch.
 */
#include "model/vanilla.h"

#include <math.h>
#include <string.h>

#include "model/forecaster.h"
#include "nn/positions.h"

/* Narrower models are quick in 16 bits, and have too few inputs to average out the errors of 8. */
#define LEAST_8_BIT_WIDTH 256

static const double default_levels[] = {0.01, 0.025, 0.05, 0.1, 0.2,  0.3,	 0.4, 0.5,
										0.6,  0.7,	 0.8,  0.9, 0.95, 0.975, 0.99};

typedef struct Vanilla
{
	Forecaster forecaster;
	int horizon;
	int median; /* its index among the levels */
	bool iterative;
	Linear embedding;
	Stack encoder;
	Stack decoder;
	Linear head;
} Vanilla;

/* What the encoder reads of one series. */
typedef struct Window
{
	double *values; /* [length], with room for the context; none is missing */
	int length;
	double scale;
} Window;

typedef struct Encoded
{
	Rows rows;
	const Sequence *sequences; /* one for each window */
	int count;
} Encoded;

static double
last_value(const Window *window)
{
	return window->values[window->length - 1];
}

/* Missing values are interpolated, since a model trained on whole windows has never seen a gap. */
static Window
window_of(const Vanilla *model, const ForecastCase *item, Arena *arena)
{
	int length = item->length;
	double *values = NEW(arena, double, model->forecaster.context);
	double mean = 0;
	double squares = 0;

	values[0] = item->values[0];
	for (int i = 1, before = 0; i < length; i++)
	{
		if (isnan(item->values[i]))
			continue;
		values[i] = item->values[i];
		for (int gap = before + 1; gap < i; gap++)
			values[gap] =
				values[before] + (values[i] - values[before]) * (gap - before) / (i - before);
		before = i;
	}
	for (int i = 0; i < length; i++)
		mean += (values[i] - values[0]) / length;
	for (int i = 0; i < length; i++)
		squares += (values[i] - values[0] - mean) * (values[i] - values[0] - mean);

	/* A short window has had less time to spread, so its scale is that of a random walk's whole. */
	return (Window){values, length,
					sqrt(squares / length) * sqrt((double) model->forecaster.context / length)};
}

static Window *
windows_of(const Vanilla *model, const ForecastCase *cases, int count, Arena *arena)
{
	Window *windows = NEW(arena, Window, count);

	for (int i = 0; i < count; i++)
		windows[i] = window_of(model, &cases[i], arena);
	return windows;
}

static Rows
embed_values(const Vanilla *model, Rows values, const int *positions, Run *run)
{
	Rows x = linear(run, &model->embedding, values, ACTIVATION_NONE);

	add_sinusoids(run, SINUSOIDS_INTERLEAVED, x, positions);
	return x;
}

/* Windows end at the same position, however short they are. */
static Encoded
encode(const Vanilla *model, const Window *windows, int count, Run *run)
{
	Sequence *sequences = NEW_ZEROED(run->arena, Sequence, count);
	int rows = 0;

	for (int i = 0; i < count; i++)
		rows += sequences[i].rows = windows[i].length;

	Rows values = rows_input(run, rows, 1);
	int *positions = NEW(run->arena, int, rows);
	int row = 0;

	for (const Window *window = windows; window < windows + count; window++)
		for (int i = 0; i < window->length; i++, row++)
		{
			*row_at(values, row) =
				(float) ((window->values[i] - last_value(window)) / window->scale);
			positions[row] = model->forecaster.context - window->length + i;
		}

	Rows x = embed_values(model, values, positions, run);
	Batch batch = {.sequences = sequences, .count = count};

	return (Encoded){stack_run(run, &model->encoder, x, &batch), sequences, count};
}

/* inputs: [windows * steps, 1]. Returns [windows * steps, levels]. */
static Rows
decode_at_once(const Vanilla *model, const Encoded *encoded, Rows inputs, Run *run)
{
	int steps = inputs.count / encoded->count;
	Sequence *sequences = NEW(run->arena, Sequence, encoded->count);
	int *positions = NEW(run->arena, int, inputs.count);

	for (int i = 0, first = 0; i < encoded->count; first += encoded->sequences[i++].rows)
		sequences[i] = (Sequence){
			.rows = steps, .memory_first = first, .memory_count = encoded->sequences[i].rows};
	for (int row = 0; row < inputs.count; row++)
		positions[row] = row % steps;

	Rows x = embed_values(model, inputs, positions, run);
	Batch batch = {.sequences = sequences,
				   .count = encoded->count,
				   .memory = encoded->rows,
				   .single_rows = steps == 1};

	return linear(run, &model->head, stack_run(run, &model->decoder, x, &batch), ACTIVATION_NONE);
}

/* Returns [windows * steps, levels]. It records nothing on a tape. */
static Rows
decode_step_by_step(const Vanilla *model, const Encoded *encoded, int steps, Run run)
{
	run.tape = NULL;

	int count = encoded->count;
	int slot_count = encoded->rows.count + count * steps;
	int *slots = NEW(run.arena, int, slot_count);
	int *positions = NEW(run.arena, int, count);
	Sequence *sequences = NEW(run.arena, Sequence, count);
	Batch batch = {sequences, count,
				   .cache = kv_cache_create(run.arena, &model->decoder, slot_count)};
	Rows medians = rows_input(&run, count, 1);
	Rows result = rows_new(&run, count * steps, model->forecaster.level_count);

	for (int slot = 0; slot < slot_count; slot++)
		slots[slot] = slot;
	kv_cache_remember(&run, batch.cache, encoded->rows, slots);
	for (int i = 0, first = 0; i < count; first += encoded->sequences[i++].rows)
		sequences[i] = (Sequence){.rows = 1,
								  .slots = slots + encoded->rows.count + (size_t) i * steps,
								  .memory_slots = slots + first,
								  .memory_count = encoded->sequences[i].rows};
	for (int step = 0; step < steps; step++)
	{
		ArenaMark mark = arena_mark(run.arena);

		for (int i = 0; i < count; i++)
			positions[i] = sequences[i].past = step;

		Rows x =
			stack_run(&run, &model->decoder, embed_values(model, medians, positions, &run), &batch);
		Rows quantiles = linear(&run, &model->head, x, ACTIVATION_NONE);

		for (int i = 0; i < count; i++)
		{
			memcpy(row_at(result, i * steps + step), row_at(quantiles, i),
				   quantiles.width * sizeof(float));
			*row_at(medians, i) = row_at(quantiles, i)[model->median];
		}
		arena_release(run.arena, mark);
	}
	return result;
}

/*
 * Iterative decoding is trained on the model's own medians, not on the actuals. Given those, it
 * would learn the error of one step at every step, and its bands would be too narrow.
 */
static Rows
decode(const Vanilla *model, const Encoded *encoded, int steps, Run *run)
{
	Rows inputs = rows_input(run, encoded->count * steps, 1);

	if (model->iterative && steps > 1)
	{
		if (!run->tape)
			return decode_step_by_step(model, encoded, steps, *run);

		ArenaMark mark = arena_mark(run->arena);
		Rows earlier = decode_step_by_step(model, encoded, steps - 1, *run);

		for (int i = 0; i < encoded->count; i++)
			for (int step = 1; step < steps; step++)
				*row_at(inputs, i * steps + step) =
					row_at(earlier, i * (steps - 1) + step - 1)[model->median];
		arena_release(run->arena, mark);
	}
	return decode_at_once(model, encoded, inputs, run);
}

/*
 * Writes steps [done, done + block.count) and slides the window on to their medians. The medians
 * fed back look certain, so the distance that each quantile had reached is added in quadrature.
 */
static void
extend_forecast(const Vanilla *model, Rows block, int done, Window *window, double *quantiles)
{
	int levels = block.width;
	double origin = last_value(window);
	double *out = quantiles + (size_t) done * levels;
	const double *reached = done > 0 ? out - levels : NULL;

	for (int step = 0; step < block.count; step++, out += levels)
	{
		for (int level = 0; level < levels; level++)
			out[level] = origin + window->scale * row_at(block, step)[level];

		double median = out[model->median];

		for (int level = 0; reached && level < levels; level++)
			out[level] = median + copysign(hypot(out[level] - median,
												 reached[level] - reached[model->median]),
										   level - model->median);
		if (window->length == model->forecaster.context)
			memmove(window->values, window->values + 1, --window->length * sizeof(double));
		window->values[window->length++] = median;
	}
}

/* The cases have one horizon. */
static void
predict_alike(const Vanilla *model, const ForecastCase *cases, int count, Run *run)
{
	Window *windows = windows_of(model, cases, count, run->arena);

	for (int done = 0; done < cases->horizon; done += model->horizon)
	{
		ArenaMark mark = arena_mark(run->arena);
		int steps = LESSER(model->horizon, cases->horizon - done);
		Encoded encoded = encode(model, windows, count, run);
		Rows quantiles = decode(model, &encoded, steps, run);

		for (int i = 0; i < count; i++)
			extend_forecast(model, rows_range(quantiles, i * steps, steps), done, &windows[i],
							cases[i].quantiles);
		arena_release(run->arena, mark);
		check_cancel();
	}
}

static void
predict(const Forecaster *self, const ForecastCase *cases, int count, Run *run)
{
	for (int first = 0, end = 0; first < count; first = end)
	{
		ArenaMark mark = arena_mark(run->arena);

		while (end < count && cases[end].horizon == cases[first].horizon)
			end++;
		predict_alike((const Vanilla *) self, cases + first, end - first, run);
		arena_release(run->arena, mark);
	}
}

/* The mean pinball loss over the levels and the actuals that are present. */
static double
case_loss(const Vanilla *model, const ForecastCase *item, const Window *window, Rows quantiles)
{
	int steps = LESSER(item->horizon, quantiles.count);
	int terms = 0;
	double total = 0;

	for (int step = 0; step < steps; step++)
		terms += isnan(item->actuals[step]) ? 0 : quantiles.width;
	for (int step = 0; step < steps; step++)
	{
		double actual = (item->actuals[step] - last_value(window)) / window->scale;

		for (int level = 0; level < quantiles.width && !isnan(actual); level++)
		{
			double miss = actual - row_at(quantiles, step)[level];
			double slope = (model->forecaster.levels[level] - (miss < 0)) / terms;

			total += slope * miss;
			if (quantiles.gradient)
				quantiles.gradient[step * quantiles.stride + level] = (float) -slope;
		}
	}
	return total;
}

static double
loss(const Forecaster *self, const ForecastCase *cases, int count, Run *run)
{
	const Vanilla *model = (const Vanilla *) self;
	const Window *windows = windows_of(model, cases, count, run->arena);
	int steps = 1;
	double total = 0;

	for (int i = 0; i < count; i++)
		steps = GREATER(steps, LESSER(cases[i].horizon, model->horizon));

	Encoded encoded = encode(model, windows, count, run);
	Rows quantiles = decode(model, &encoded, steps, run);

	rows_open_gradient(quantiles);
	for (int i = 0; i < count; i++)
		total += case_loss(model, &cases[i], &windows[i], rows_range(quantiles, i * steps, steps));
	return total;
}

static void
estimate(const Forecaster *self, const ForecastCase *item, size_t *cost, size_t *bytes)
{
	const Vanilla *model = (const Vanilla *) self;

	/* The loss stops at the model's own horizon. */
	size_t passes = item->actuals ? 1 : CEIL_DIV(item->horizon, model->horizon);
	size_t rows = passes > 1 ? self->context : item->length;
	size_t steps = LESSER(item->horizon, model->horizon);

	*cost =
		passes * (rows * stack_row_cost(&model->encoder) + steps * stack_row_cost(&model->decoder));
	*bytes = rows * stack_row_bytes(&model->encoder) + steps * stack_row_bytes(&model->decoder) +
			 (model->iterative && steps > 1 ? (rows + steps) * kv_slot_bytes(&model->decoder) : 0) +
			 self->context * sizeof(double);
}

/* Fills in everything but the tensors. */
static void
read_config(Vanilla *model, const json_t *config, Arena *arena)
{
	const char *decoding = config_string(config, "decoding", "iterative");
	int context = config_int(config, "context", 20, 2, VANILLA_MAX_CONTEXT);
	int width = config_int(config, "d_model", 512, 2, MAX_WIDTH);
	int heads = config_int(config, "heads", 8, 1, MAX_HEADS);

	if (strcmp(decoding, "iterative") != 0 && strcmp(decoding, "direct") != 0)
		fail(FAULT_DATA, "\"decoding\" must be \"iterative\" or \"direct\", not \"%s\"", decoding);
	if (width % 2 != 0 || width % heads != 0 || width / heads > MAX_HEAD_SIZE)
		fail(FAULT_DATA,
			 "\"d_model\" (%d) must be even and a multiple of \"heads\" (%d), at most %d a head",
			 width, heads, MAX_HEAD_SIZE);
	model->forecaster = (Forecaster){.context = context,
									 .min_points = LESSER(context, 3),
									 .levels = default_levels,
									 .level_count = COUNT_OF(default_levels),
									 .estimate = estimate,
									 .predict = predict,
									 .loss = loss};
	if (config_get(config, "quantiles"))
		forecaster_read_levels(&model->forecaster, config_get(config, "quantiles"), arena);
	model->median = nearest_level(&model->forecaster, 0.5);
	model->horizon = config_int(config, "horizon", REQUIRED, 1, VANILLA_MAX_HORIZON);
	model->iterative = strcmp(decoding, "iterative") == 0;
	model->encoder.shape = model->decoder.shape = (StackShape){
		.width = width,
		.heads = heads,
		.kv_heads = heads,
		.head_size = width / heads,
		.hidden = config_int(config, "d_ff", LESSER(4 * width, MAX_HIDDEN), 1, MAX_HIDDEN),
		.activation = ACTIVATION_RELU,
		.norm = NORM_LAYER,
		.epsilon = 1e-5f,
		.post_norm = !config_bool(config, "norm_first", false),
		.attention_scale = (float) sqrt((double) heads / width),
	};
	model->encoder.shape.layers = config_int(config, "encoder_layers", 6, 1, MAX_LAYERS);
	model->decoder.shape.layers = config_int(config, "decoder_layers", 6, 1, MAX_LAYERS);
	model->decoder.shape.causal = true;
	model->decoder.shape.single_rows = true;
}

json_t *
vanilla_full_config(const json_t *config, Arena *arena)
{
	Vanilla model;
	const StackShape *shape = &model.encoder.shape;

	read_config(&model, config, arena);

	json_t *full = json_pack(
		"{ss si si si si si si si ss sb s[]}", "model_type", "vanilla", "context",
		model.forecaster.context, "horizon", model.horizon, "d_model", shape->width, "heads",
		shape->heads, "d_ff", shape->hidden, "encoder_layers", shape->layers, "decoder_layers",
		model.decoder.shape.layers, "decoding", model.iterative ? "iterative" : "direct",
		"norm_first", !shape->post_norm, "quantiles");

	free_json_with(full, arena);
	for (int i = 0; i < model.forecaster.level_count; i++)
		json_array_append_new(json_object_get(full, "quantiles"),
							  json_real(model.forecaster.levels[i]));
	return full;
}

static void
describe(Model *described, Weights *weights)
{
	Vanilla *model = NEW_ZEROED(weights_arena(weights), Vanilla, 1);
	StackNames names = {
		.layers = "encoder.layers.",
		.self = {.norm = "norm1.", .fused = "self_attn.in_proj_", .output = "self_attn.out_proj."},
		.feed_forward_norm = "norm2.",
		.feed_forward_input = "linear1.",
		.feed_forward_output = "linear2.",
		.final_norm = "encoder.norm.",
		.projection_bias = true,
		.output_bias = true,
		.feed_forward_bias = true,
	};

	read_config(model, described->config, weights_arena(weights));

	int width = model->encoder.shape.width;

	names.narrow = width >= LEAST_8_BIT_WIDTH ? NARROW_ALL : 0;
	model->embedding = weights_linear(
		weights, (LinearSpec){.name = "embedding.", .outputs = width, .inputs = 1, .bias = true});
	model->encoder = weights_stack(weights, &model->encoder.shape, &names);

	names.layers = "decoder.layers.";
	names.cross = (AttentionNames){
		.norm = "norm2.", .fused = "multihead_attn.in_proj_", .output = "multihead_attn.out_proj."};
	names.feed_forward_norm = "norm3.";
	names.final_norm = "decoder.norm.";
	model->decoder = weights_stack(weights, &model->decoder.shape, &names);
	model->head = weights_linear(weights, (LinearSpec){.name = "head.",
													   .outputs = model->forecaster.level_count,
													   .inputs = width,
													   .bias = true});
	described->forecaster = &model->forecaster;
}

static bool
matches(const json_t *config)
{
	return has_model_type(config, "vanilla");
}

const Family vanilla_family = {"vanilla", matches, describe};
