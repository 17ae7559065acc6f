/*
 * Chronos-3's numeric forecasts. It is Chronos-2 with more steps in each head, quantiles that
 * cannot cross, and the averaging that its authors apply by default: a short history is read at
 * four times its resolution, and a series is forecast both as it is and negated.
 */
#include "model/chronos2.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "series/sums.h"

#define STRETCH 4
#define LONGEST_STRETCHED 1024

/* A checkpoint that can read text starts each track with two rows of "no text", and its frame. */
#define TEXTLESS_ROWS 2
#define FRAME_FEATURES 11
#define LEAST_FRAME_SPREAD 1e-3

typedef struct Chronos3
{
	Chronos2 chronos2;
	Rows no_text;
	PatchBlock frame;
} Chronos3;

static double
sorted_quantile(const double *sorted, int count, double level)
{
	double place = level * (count - 1);
	int below = (int) place;

	return sorted[below] + (place - below) * (sorted[LESSER(below + 1, count - 1)] - sorted[below]);
}

/* The standard deviation and the interquartile range of the values that are present. */
static void
measure_spread(const double *values, int count, double *spreads, Arena *arena)
{
	double *sorted = NEW(arena, double, count);
	int present = 0;

	for (int i = 0; i < count; i++)
		if (!isnan(values[i]))
			sorted[present++] = values[i];
	qsort(sorted, present, sizeof(double), compare_doubles);
	spreads[0] = spreads[1] = 0;
	if (present < 2 || sorted[0] == sorted[present - 1])
		return;
	spreads[0] = scaling_of(sorted, present).spread;
	spreads[1] = sorted_quantile(sorted, present, 0.75) - sorted_quantile(sorted, present, 0.25);
}

/* The frame tells the model a track's units, and its spread over the last 1, 1/2, 1/4 and 1/8. */
static void
write_prefix(const Chronos2 *self, const Track *track, int length, Scaling scaling, Rows prefix,
			 Run *run)
{
	const Chronos3 *model = (const Chronos3 *) self;
	double unit = ldexp(1, track->exponent);
	double spreads[4][2];
	int observed = length;

	/* Units that no training series had would only confuse it. */
	if (!(scaling.spread * unit > 1e-9 && scaling.spread * unit < 1e15))
		unit = 1 / scaling.spread;
	while (observed > 0 && isnan(track->past[length - observed]))
		observed--;
	for (int i = 0; i < 4; i++)
		measure_spread(track->past + length - (observed >> i), observed >> i, spreads[i],
					   run->arena);

	double centre = scaling.centre * unit;
	double spread = GREATER(scaling.spread * unit, LEAST_FRAME_SPREAD);
	Rows features = rows_input(run, 1, FRAME_FEATURES);

	features.data[0] = (float) asinh(centre / spread);
	features.data[1] = (float) copysign(log1p(fabs(centre)), centre);
	features.data[2] = (float) log(spread);
	features.data[3] = scaling.spread * unit < LEAST_FRAME_SPREAD;
	for (int i = 1; i < 8; i++)
		features.data[3 + i] = (float) log(GREATER(spreads[i / 2][i % 2] * unit / spread, 1e-3));
	for (int row = 0; row < prefix.count; row++)
		memcpy(
			row_at(prefix, row),
			(row < TEXTLESS_ROWS ? model->no_text : run_patch_block(run, &model->frame, features))
				.data,
			prefix.width * sizeof(float));
}

static int
stretch_for(const Chronos *model, const ForecastCase *item)
{
	bool fits = STRETCH * item->horizon <= model->horizon &&
				item->length <= LESSER(LONGEST_STRETCHED, model->forecaster.context / STRETCH);

	return fits ? STRETCH : 1;
}

static const double *
restated_values(const double *values, int count, int stretch, int sign, Arena *arena)
{
	double *restated = values ? NEW(arena, double, (size_t) count *stretch) : NULL;

	for (int i = 0; values && i < count * stretch; i++)
		restated[i] = sign * values[i / stretch];
	return restated;
}

/* The bundle with each value repeated `stretch` times and multiplied by `sign`. */
static Bundle
restated(const Forecaster *model, Bundle bundle, int stretch, int sign, Arena *arena)
{
	Track *tracks = arena_copy(arena, bundle.tracks, bundle.track_count, sizeof(Track));

	for (Track *track = tracks; track < tracks + bundle.track_count; track++)
	{
		track->past = restated_values(track->past, bundle.length, stretch, sign, arena);
		track->future = restated_values(track->future, bundle.steps, stretch, sign, arena);
	}
	bundle.tracks = tracks;
	bundle.length *= stretch;
	bundle.steps *= stretch;
	bundle.quantiles = NEW(arena, double, (size_t) bundle.steps * model->level_count);
	return bundle;
}

/* A series that rests on zero, such as counts, does not look the same upside down. */
static int
view_count(const ForecastCase *item)
{
	return range_of(item->values, item->length).least == 0 ? 1 : 2;
}

/* A history of whole numbers gets whole numbers. */
static void
round_if_whole(const ForecastCase *item, size_t count)
{
	for (int i = 0; i < item->length; i++)
		if (fabs(fmod(ldexp(item->values[i], item->exponent), 1)) > 0)
			return;
	for (size_t i = 0; i < count; i++)
		item->quantiles[i] =
			ldexp(nearbyint(ldexp(item->quantiles[i], item->exponent)), -item->exponent);
}

/* The second view is negated, so its levels run backwards. */
static void
average_views(const ForecastCase *item, const Bundle *views, int count, size_t levels)
{
	int stretch = views->steps / item->horizon;

	memset(item->quantiles, 0, item->horizon * levels * sizeof(double));
	for (size_t step = 0; step < (size_t) views->steps; step++)
		for (size_t level = 0; level < levels; level++)
			item->quantiles[step / stretch * levels + level] +=
				(views[0].quantiles[step * levels + level] -
				 (count == 2 ? views[1].quantiles[(step + 1) * levels - 1 - level] : 0)) /
				(count * stretch);
	round_if_whole(item, item->horizon * levels);
}

static void
predict(const Forecaster *self, const ForecastCase *cases, int count, Run *run)
{
	const Chronos *model = (const Chronos *) self;
	Bundle *views = NEW(run->arena, Bundle, (size_t) 2 * count);
	int *firsts = NEW_ZEROED(run->arena, int, count + 1);

	for (int i = 0; i < count; i++)
	{
		Bundle bundle = bundle_of(&cases[i], run->arena);

		firsts[i + 1] = firsts[i] + view_count(&cases[i]);
		for (int view = firsts[i]; view < firsts[i + 1]; view++)
			views[view] = restated(self, bundle, stretch_for(model, &cases[i]),
								   view == firsts[i] ? 1 : -1, run->arena);
	}
	chronos_forecast(model, views, firsts[count], run);
	for (int i = 0; i < count; i++)
		average_views(&cases[i], views + firsts[i], firsts[i + 1] - firsts[i], self->level_count);
}

static void
estimate(const Forecaster *self, const ForecastCase *item, size_t *cost, size_t *bytes)
{
	int stretch = stretch_for((const Chronos *) self, item);
	ForecastCase stretched = *item;

	stretched.length *= stretch;
	stretched.horizon *= stretch;
	chronos_estimate(self, &stretched, cost, bytes);
	*cost *= 2;
	*bytes = 2 * (*bytes + (size_t) stretched.horizon * self->level_count * sizeof(double));
}

static double
normal_quantile(double level)
{
	double low = -10, high = 10;

	while (high - low > 1e-12)
		*(erfc(-(low + high) / 2 * M_SQRT1_2) / 2 < level ? &low : &high) = (low + high) / 2;
	return low;
}

/* Outputs of zero give the normal distribution: softplus(0) is log 2. */
static const double *
gap_units(const Forecaster *model, Arena *arena)
{
	double *units = NEW_ZEROED(arena, double, model->level_count);

	for (int i = 0; i < model->level_count; i++)
	{
		double level = model->levels[i];

		if (fabs(level + model->levels[model->level_count - 1 - i] - 1) > 1e-5)
			fail(FAULT_UNSUPPORTED, "Chronos-3's quantile levels must be symmetric about 0.5");
		if (level != 0.5)
			units[i] = fabs(normal_quantile(level) -
							normal_quantile(model->levels[level < 0.5 ? i + 1 : i - 1])) /
					   M_LN2;
	}
	return units;
}

/* Even pairs of a head turn with time, and odd ones with the series' phase. */
static void
share_frequencies(StackShape *shape, Arena *arena)
{
	int half = shape->head_size / 2;
	float *split = NEW_ZEROED(arena, float, shape->head_size);

	for (int i = 0; i < half; i++)
		split[i % 2 * half + i] = shape->rotary_frequencies[i];
	shape->rotary_frequencies = split;
	shape->phase_frequencies = split + half;
}

static void
describe(Model *described, Weights *weights)
{
	const json_t *config = described->config;
	const json_t *settings = config_get(config, "chronos_config");
	Chronos3 *model = NEW_ZEROED(weights_arena(weights), Chronos3, 1);
	Chronos *chronos = &model->chronos2.chronos;
	StackShape *shape = &chronos->encoder.shape;
	StackNames names;

	chronos2_begin(&model->chronos2, config, weights, &names);
	chronos->forecaster.predict = predict;
	chronos->forecaster.estimate = estimate;
	chronos->uses_asinh = config_bool(settings, "use_arcsinh", true);
	chronos->register_rows = config_bool(settings, "use_reg_token", true);
	model->chronos2.gap_units = gap_units(&chronos->forecaster, weights_arena(weights));

	shape->activation = ACTIVATION_SILU;
	shape->length_reference = (float) config_number(config, "logn_ref_time", 129, 1.001, 1e9);
	shape->group_length_reference = (float) config_number(config, "logn_ref_group", 16, 1.001, 1e9);
	share_frequencies(shape, weights_arena(weights));

	names.self.query_norm = "layer.0.self_attention.q_norm.";
	names.self.key_norm = "layer.0.self_attention.k_norm.";
	names.self.length_gain = "layer.0.self_attention.logn_gain";
	names.group.query_norm = "layer.1.self_attention.q_norm.";
	names.group.key_norm = "layer.1.self_attention.k_norm.";
	names.group.length_gain = "layer.1.self_attention.logn_gain";
	names.group.phase_signal = "layer.1.series_rope.signal";

	/* 8 bits are used only where real weights have shown them to be enough. */
	names.narrow = 0;
	chronos2_finish(&model->chronos2, described, weights, &names);
	if (config_get(config, "text_config"))
	{
		model->chronos2.prefix_rows = TEXTLESS_ROWS + 1;
		model->chronos2.write_prefix = write_prefix;
		model->no_text = weights_table(weights, "text.sentinel.weight", 1, shape->width);
		model->frame = read_patch_block(weights, "frame.mlp", shape, FRAME_FEATURES, shape->width);
	}
}

static bool
matches(const json_t *config)
{
	return has_model_type(config, "chronos3");
}

const Family chronos3_family = {"chronos-3", matches, describe};
