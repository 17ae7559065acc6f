/*
 * The encoder reads patches of the history. The decoder has a row for each span of the horizon,
 * and sees only earlier spans. A head then turns each step, with its span's row, into the
 * controls of the blend. A summary of the series is added to every patch and span.
 */
#include "model/builtin.h"

#include <math.h>
#include <string.h>

#include "model/blend.h"
#include "model/forecaster.h"
#include "series/adjustment.h"

#define MAX_CONTEXT 65536

/* Past this, a case's loss grows as its logarithm, so that one freak does not steer a step. */
#define PLAIN_LOSS 4.0

/* Cases go through the network a few at a time, which keeps their rows in the cache. */
#define CASES_AT_ONCE 32
#define STEPS_AT_ONCE 512

typedef struct Builtin
{
	Forecaster base;
	Linear summary_input;
	Linear summary_output;
	Linear patch_input;
	Rows patch_places;
	Stack encoder;
	Linear span_input;
	Rows span_places;
	Stack decoder;
	Linear step_input;
	Linear head[3];
} Builtin;

/* The rows of one kind from all cases, and for each the case or span that it belongs to. */
typedef struct Inputs
{
	Rows rows;
	int *owners;
	int *places;
	int count;
} Inputs;

static Inputs
inputs_new(Run *run, int count, int width)
{
	return (Inputs){rows_input(run, count, width), NEW(run->arena, int, count),
					NEW(run->arena, int, count), 0};
}

static void
inputs_add(Inputs *inputs, const float *row, int owner, int place)
{
	memcpy(row_at(inputs->rows, inputs->count), row, inputs->rows.width * sizeof(float));
	inputs->owners[inputs->count] = owner;
	inputs->places[inputs->count++] = place;
}

static Rows
embed_inputs(Run *run, const Linear *layer, const Inputs *inputs, Rows places, Rows summaries)
{
	Rows x = linear(run, layer, inputs->rows, ACTIVATION_NONE);

	x = rows_add_gathered(run, x, places, inputs->places);
	return rows_add_gathered(run, x, summaries, inputs->owners);
}

/* [all spans of all cases, width] */
static Rows
decode_spans(const Builtin *model, const Briefing *briefings, int count, Run *run)
{
	Sequence *histories = NEW(run->arena, Sequence, count);
	Sequence *futures = NEW(run->arena, Sequence, count);
	int patch_count = 0, span_count = 0;

	for (int i = 0; i < count; i++)
	{
		histories[i] = (Sequence){.rows = briefings[i].patch_count};
		futures[i] = (Sequence){.rows = briefings[i].span_count,
								.memory_first = patch_count,
								.memory_count = briefings[i].patch_count};
		patch_count += histories[i].rows;
		span_count += futures[i].rows;
	}

	Inputs summaries = inputs_new(run, count, SUMMARY_WIDTH);
	Inputs patches = inputs_new(run, patch_count, PATCH_WIDTH);
	Inputs spans = inputs_new(run, span_count, SPAN_WIDTH);

	for (int i = 0; i < count; i++)
	{
		inputs_add(&summaries, briefings[i].summary, i, 0);
		for (int patch = 0; patch < briefings[i].patch_count; patch++)
			inputs_add(&patches, briefings[i].patches[patch], i, briefings[i].patch_places[patch]);
		for (int span = 0; span < briefings[i].span_count; span++)
			inputs_add(&spans, briefings[i].spans[span], i, span);
	}

	Rows summary = linear(run, &model->summary_input, summaries.rows, ACTIVATION_RELU);

	summary = linear(run, &model->summary_output, summary, ACTIVATION_NONE);

	Rows x = embed_inputs(run, &model->patch_input, &patches, model->patch_places, summary);
	Rows memory =
		stack_run(run, &model->encoder, x, &(Batch){.sequences = histories, .count = count});

	x = embed_inputs(run, &model->span_input, &spans, model->span_places, summary);
	return stack_run(run, &model->decoder, x,
					 &(Batch){.sequences = futures, .count = count, .memory = memory});
}

/* [all steps of all cases, BLEND_OUTPUTS] */
static Rows
run_network(const Builtin *model, const Briefing *briefings, int count, Run *run)
{
	Rows spans = decode_spans(model, briefings, count, run);
	int step_count = 0;

	for (int i = 0; i < count; i++)
		step_count += briefings[i].step_count;

	Inputs steps = inputs_new(run, step_count, STEP_WIDTH);

	for (int i = 0, first_span = 0; i < count; first_span += briefings[i++].span_count)
		for (int s = 0; s < briefings[i].step_count; s++)
			inputs_add(&steps, briefings[i].steps[s].inputs,
					   first_span + briefings[i].steps[s].span, 0);

	Rows x = linear(run, &model->step_input, steps.rows, ACTIVATION_NONE);

	x = rows_add_gathered(run, x, spans, steps.owners);
	x = linear(run, &model->head[0], x, ACTIVATION_RELU);
	x = linear(run, &model->head[1], x, ACTIVATION_RELU);
	return linear(run, &model->head[2], x, ACTIVATION_NONE);
}

static void
predict_few(const Builtin *model, const ForecastCase *cases, int count, Run *run)
{
	Briefing *briefings = NEW(run->arena, Briefing, count);
	Adjustment *adjusted = NEW(run->arena, Adjustment, count);

	for (int i = 0; i < count; i++)
	{
		adjusted[i] = adjust_case(&cases[i], run->arena);
		brief_case(&adjusted[i].rest, &briefings[i], run->arena);
	}

	Rows controls = run_network(model, briefings, count, run);

	for (int i = 0, row = 0; i < count; row += adjusted[i++].rest.horizon)
	{
		ForecastCase *rest = &adjusted[i].rest;

		rest->quantiles = NEW(run->arena, double, (size_t) rest->horizon *BLEND_LEVELS);
		blend_quantiles(&briefings[i].standard, briefings[i].steps,
						(const BlendControls *) row_at(controls, row), rest->horizon,
						rest->quantiles);
		undo_adjustment(&adjusted[i], blend_levels, BLEND_LEVELS, &cases[i]);
	}
}

static void
predict(const Forecaster *self, const ForecastCase *cases, int count, Run *run)
{
	for (int done = 0, taken; done < count; done += taken)
	{
		ArenaMark mark = arena_mark(run->arena);
		int steps = 0;

		for (taken = 0; done + taken < count && taken < CASES_AT_ONCE && steps < STEPS_AT_ONCE;
			 taken++)
			steps += cases[done + taken].horizon;
		check_cancel();
		predict_few((const Builtin *) self, cases + done, taken, run);
		run_release(run, mark);
	}
}

/* `controls` has a row for each of the briefing's steps. */
static double
case_loss(const Briefing *briefing, const double *actuals, Rows controls)
{
	double mean =
		blend_loss(&briefing->standard, briefing->steps, (const BlendControls *) controls.data,
				   controls.count, actuals, (BlendControls *) controls.gradient) /
		controls.count;
	float slope = (float) (mean > PLAIN_LOSS ? PLAIN_LOSS / mean : 1) / (float) controls.count;

	for (int at = 0; controls.gradient && at < controls.count * BLEND_OUTPUTS; at++)
		controls.gradient[at] *= slope;
	return mean > PLAIN_LOSS ? PLAIN_LOSS * (1 + log(mean / PLAIN_LOSS)) : mean;
}

static double
loss(const Forecaster *self, const ForecastCase *cases, int count, Run *run)
{
	Briefing *briefings = NEW(run->arena, Briefing, count);
	const double **actuals = NEW(run->arena, const double *, count);
	int scored = 0;
	double total = 0;

	for (int i = 0; i < count; i++)
	{
		ForecastCase rest = adjust_case(&cases[i], run->arena).rest;

		check_cancel();
		brief_case(&rest, &briefings[scored], run->arena);
		actuals[scored] = rest.actuals;
		scored += briefings[scored].step_count > 0;
	}
	if (scored == 0)
		return 0;

	Rows controls = run_network((const Builtin *) self, briefings, scored, run);

	rows_open_gradient(controls);
	for (int i = 0, row = 0; i < scored; row += briefings[i++].step_count)
		total += case_loss(&briefings[i], actuals[i],
						   rows_range(controls, row, briefings[i].step_count));
	return total;
}

static void
estimate(const Forecaster *self, const ForecastCase *item, size_t *cost, size_t *bytes)
{
	const Builtin *model = (const Builtin *) self;
	size_t spans = spans_covering(item->horizon), points = (size_t) item->length + item->horizon;
	size_t step_cost = 0, step_floats = STEP_WIDTH + model->encoder.shape.width + 3 * GUIDES;

	for (int i = 0; i < COUNT_OF(model->head); i++)
	{
		step_cost += (size_t) model->head[i].matrix.inputs * model->head[i].matrix.outputs;
		step_floats += model->head[i].matrix.outputs;
	}

	/* The guides take about as long for each point as this many multiply-adds in a matrix. */
	*cost = PATCH_PLACES * stack_row_cost(&model->encoder) +
			spans * stack_row_cost(&model->decoder) + item->horizon * step_cost +
			points * 8000 * (1 + item->covariate_count);
	*bytes =
		sizeof(Briefing) + PATCH_PLACES * stack_row_bytes(&model->encoder) +
		spans * stack_row_bytes(&model->decoder) +
		item->horizon * (sizeof(StepBrief) + step_floats * sizeof(float)) +
		points *
			(item->covariate_count > 0 || item->dates.weekdays || item->dates.monthly ? 96 : 32);
}

static Stack
describe_stack(Weights *weights, StackShape shape, const char *name)
{
	Arena *arena = weights_arena(weights);
	StackNames names = {
		.layers = arena_printf(arena, "%s.layers.", name),
		.self = {.norm = "self.norm.", .fused = "self.input.", .output = "self.output."},
		.feed_forward_norm = "feed_forward.norm.",
		.feed_forward_input = "feed_forward.input.",
		.feed_forward_output = "feed_forward.output.",
		.final_norm = arena_printf(arena, "%s.norm.", name),
		.feed_forward_bias = true,
	};

	if (shape.causal)
		names.cross = (AttentionNames){
			.norm = "cross.norm.", .fused = "cross.input.", .output = "cross.output."};
	return weights_stack(weights, &shape, &names);
}

static StackShape
read_shape(const json_t *config)
{
	StackShape shape = {.width = config_int(config, "d_model", REQUIRED, 1, MAX_WIDTH),
						.heads = config_int(config, "heads", REQUIRED, 1, MAX_HEADS),
						.hidden = config_int(config, "d_ff", REQUIRED, 1, MAX_HIDDEN),
						.activation = ACTIVATION_RELU,
						.norm = NORM_RMS,
						.epsilon = 1e-6f};

	if (shape.width % shape.heads != 0 || shape.width / shape.heads > MAX_HEAD_SIZE)
		fail(FAULT_DATA, "d_model %d cannot be divided among %d heads", shape.width, shape.heads);
	shape.kv_heads = shape.heads;
	shape.head_size = shape.width / shape.heads;
	shape.attention_scale = 1 / sqrtf((float) shape.head_size);
	return shape;
}

static Linear
biased(Weights *weights, const char *name, int outputs, int inputs)
{
	return weights_linear(weights, (LinearSpec){name, outputs, inputs, true, MATRIX_INT16});
}

static void
describe(Model *model, Weights *weights)
{
	const json_t *config = model->config;
	Builtin *builtin = NEW_ZEROED(weights_arena(weights), Builtin, 1);
	StackShape shape = read_shape(config);
	int width = shape.width, head = config_int(config, "d_head", REQUIRED, 1, MAX_HIDDEN);
	int recipe = config_int(config, "recipe", REQUIRED, 0, INT_MAX);

	if (recipe != BUILTIN_RECIPE)
		fail_with_hint(
			FAULT_UNSUPPORTED, "Train it again from this version's builtin.",
			"the model was trained on recipe %d of the guides, and this version has recipe %d",
			recipe, BUILTIN_RECIPE);
	builtin->base = (Forecaster){.context = config_int(config, "context", REQUIRED, 3, MAX_CONTEXT),
								 .min_points = 3,
								 .levels = blend_levels,
								 .level_count = BLEND_LEVELS,
								 .known_covariates = true,
								 .estimate = estimate,
								 .predict = predict,
								 .loss = loss};
	builtin->summary_input = biased(weights, "summary.input.", shape.hidden, SUMMARY_WIDTH);
	builtin->summary_output = biased(weights, "summary.output.", width, shape.hidden);

	builtin->patch_input = biased(weights, "patch.input.", width, PATCH_WIDTH);
	builtin->patch_places = weights_table(weights, "patch.places", PATCH_PLACES, width);
	shape.layers = config_int(config, "encoder_layers", REQUIRED, 1, MAX_LAYERS);
	builtin->encoder = describe_stack(weights, shape, "encoder");

	builtin->span_input = biased(weights, "span.input.", width, SPAN_WIDTH);
	builtin->span_places = weights_table(weights, "span.places", SPANS, width);
	shape.layers = config_int(config, "decoder_layers", REQUIRED, 1, MAX_LAYERS);
	shape.causal = true;
	builtin->decoder = describe_stack(weights, shape, "decoder");

	builtin->step_input = biased(weights, "step.input.", width, STEP_WIDTH);
	builtin->head[0] = biased(weights, "head.input.", head, width);
	builtin->head[1] = biased(weights, "head.middle.", head, head);
	builtin->head[2] = biased(weights, "head.output.", BLEND_OUTPUTS, head);
	model->forecaster = &builtin->base;
}

static bool
matches(const json_t *config)
{
	return has_model_type(config, "builtin");
}

const Family builtin_family = {"builtin", matches, describe};
