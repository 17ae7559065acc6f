/* From cases to scaled patches, for all Chronos families. */
#include "model/chronos.h"

#include <float.h>
#include <math.h>

#include "series/sums.h"

#define MAX_CONTEXT 65536
#define MAX_PATCH 256

/* What the models were trained to see for a track that never varies. */
#define SPREAD_OF_A_CONSTANT 1e-5

Scaling
scaling_of(const double *values, int count)
{
	Range range = range_of(values, count);
	double width = range.most - range.least, sums[4];

	if (!(width > 0))
		return width == 0 ? (Scaling){range.least, SPREAD_OF_A_CONSTANT} : (Scaling){0, 1};

	/* In units of the range, so that a covariate near 1e200 has finite squares. */
	double factor = 1 / GREATER(width, DBL_MIN);

	sum_powers(values, count, range.least, factor, sums);

	double mean = range.least + sums[1] / sums[0] / factor;

	sum_powers(values, count, mean, factor, sums);
	return (Scaling){mean, sqrt(sums[2] / sums[0]) / factor};
}

bool
write_patch(const Chronos *model, const double *values, int count, int first, Scaling scaling,
			float *out)
{
	bool any = false;

	for (int i = GREATER(-first, 0); values && i < LESSER(model->patch, count - first); i++)
	{
		float scaled = (float) ((values[first + i] - scaling.centre) / scaling.spread);

		if (isnan(scaled))
			continue;
		out[i] = model->uses_asinh ? asinhf(scaled) : scaled;
		out[model->patch + i] = 1;
		any = true;
	}
	return any;
}

double
unscale(const Chronos *model, Scaling scaling, double output)
{
	return (model->uses_asinh ? sinh(output) : output) * scaling.spread + scaling.centre;
}

const json_t *
chronos_read_settings(Chronos *model, const json_t *config, Weights *weights)
{
	const json_t *settings = config_get(config, "chronos_config");

	model->patch = config_int(settings, "input_patch_size", REQUIRED, 1, MAX_PATCH);
	if (config_int(settings, "input_patch_stride", model->patch, 1, MAX_PATCH) != model->patch ||
		config_int(settings, "output_patch_size", model->patch, 1, MAX_PATCH) != model->patch)
		fail(FAULT_UNSUPPORTED, "patches that overlap or differ in size are not supported");
	model->forecaster = (Forecaster){
		.context = config_int(settings, "context_length", REQUIRED, 2, MAX_CONTEXT),
		.min_points = 2,
		.estimate = chronos_estimate,
		.predict = chronos_predict,
	};
	forecaster_read_levels(&model->forecaster, config_get(settings, "quantiles"),
						   weights_arena(weights));
	return settings;
}

PatchBlock
read_patch_block(Weights *weights, const char *name, const StackShape *shape, int inputs,
				 int outputs)
{
	Arena *arena = weights_arena(weights);
	PatchBlock block = {.activation = shape->activation};
	LinearSpec specs[] = {
		{arena_printf(arena, "%s.hidden_layer.", name), shape->hidden, inputs, true, MATRIX_INT16},
		{arena_printf(arena, "%s.output_layer.", name), outputs, shape->hidden, true,
		 shape->activation == ACTIVATION_RELU ? MATRIX_SPARSE : MATRIX_INT16},
	};

	weights_pair(weights, specs, &block.hidden, &block.output);
	block.residual =
		weights_linear(weights, (LinearSpec){arena_printf(arena, "%s.residual_layer.", name),
											 outputs, inputs, true, MATRIX_INT16});
	return block;
}

Rows
run_patch_block(Run *run, const PatchBlock *block, Rows x)
{
	Rows y = linear(run, &block->residual, x, ACTIVATION_NONE);
	ArenaMark mark = arena_mark(run->arena);

	y = linear_add(run, &block->output, linear(run, &block->hidden, x, block->activation), y);
	run_release(run, mark);
	return y;
}

/* Missing is a category too. */
static size_t
category_of(double code)
{
	return isnan(code) ? 0 : (size_t) code + 1;
}

/* Each category's mean, with the mean of the whole series counted in as one more value. */
static const double *
encode_categories(const ForecastCase *item, const double *codes, int count, Arena *arena)
{
	double mean = scaling_of(item->values, item->length).centre;
	double *encoded = NEW(arena, double, count);
	size_t categories = 0;

	for (int i = 0; i < count; i++)
		categories = GREATER(categories, category_of(codes[i]) + 1);

	ArenaMark mark = arena_mark(arena);
	double *sums = NEW_ZEROED(arena, double, categories);
	int *counts = NEW_ZEROED(arena, int, categories);

	for (int i = 0; i < item->length; i++)
		if (!isnan(item->values[i]))
		{
			sums[category_of(codes[i])] += item->values[i] - mean;
			counts[category_of(codes[i])]++;
		}
	for (int i = 0; i < count; i++)
		encoded[i] = mean + sums[category_of(codes[i])] / (counts[category_of(codes[i])] + 1);
	arena_release(arena, mark);
	return encoded;
}

Bundle
bundle_of(const ForecastCase *item, Arena *arena)
{
	Track *tracks = NEW(arena, Track, 1 + item->covariate_count);

	tracks[0] = (Track){item->values, NULL, item->exponent};
	for (int i = 0; i < item->covariate_count; i++)
	{
		const Covariate *covariate = &item->covariates[i];
		const double *values = covariate->values;

		if (covariate->categorical)
			values = encode_categories(
				item, values, item->length + (covariate->known ? item->horizon : 0), arena);
		tracks[1 + i] = (Track){values, covariate->known ? values + item->length : NULL,
								covariate->categorical ? item->exponent : 0};
	}
	return (Bundle){tracks,			1 + item->covariate_count, item->length, item->horizon, 1,
					item->quantiles};
}

void
chronos_estimate(const Forecaster *self, const ForecastCase *item, size_t *cost, size_t *bytes)
{
	const Chronos *model = (const Chronos *) self;
	int passes = CEIL_DIV(item->horizon, model->horizon);
	int length = passes > 1 ? LESSER(item->length + item->horizon, self->context) : item->length;
	size_t tracks = 1 + item->covariate_count;
	size_t steps = LESSER(item->horizon, model->horizon);
	size_t rows = tracks * (CEIL_DIV(length + steps, model->patch) + 2);

	*cost = passes * rows * stack_row_cost(&model->encoder);
	*bytes = rows * stack_row_bytes(&model->encoder) +
			 (passes > 1 ? 10 : 1) * tracks * (steps * self->level_count + length) * sizeof(double);
}

void
chronos_predict(const Forecaster *self, const ForecastCase *cases, int count, Run *run)
{
	Bundle *bundles = NEW(run->arena, Bundle, count);

	for (int i = 0; i < count; i++)
		bundles[i] = bundle_of(&cases[i], run->arena);
	chronos_forecast((const Chronos *) self, bundles, count, run);
}
