/* The network's inputs about the history. */
#include "series/briefing_context.h"

#define CELLS_A_SCALE (PATCH_CELLS * PATCHES_A_SCALE)
#define LONGEST_CELL 48

static void
put_periods(float **cursor, const Standard *standard)
{
	for (int i = 0; i < MAX_PERIODS; i++)
	{
		float period = (float) standard->periods[i];

		put(cursor, period > 0);
		put(cursor, standard->discovered[i]);
		put(cursor, squash(standard->evidence[i] / 2));
		put(cursor, period > 0 ? logf(period) - 2.5f - 2.5f * (float) i : 0);
		put(cursor, period > 0 ? LESSER(logf((float) standard->length / period), 4) - 1.5f : 0);
	}
	put(cursor, standard->periods[0] == 4);
	put(cursor, standard->periods[0] == 5);
	put(cursor, standard->periods[0] == 12);
}

/* How restless the adjusted series has been lately and for longer, and how its changes follow. */
static void
put_changes(float **cursor, const Context *context, Arena *arena)
{
	int count = LESSER(context->standard->length - 1, 512);
	const float *recent = context->adjusted + context->standard->length - count;
	float *changes = NEW(arena, float, count);

	for (int i = 0; i < count; i++)
		changes[i] = recent[i] - recent[i - 1];
	for (int window = 8; window <= 512; window *= 4)
	{
		int used = LESSER(window, count);
		const float *from = recent + count - used;

		put(cursor, 2 * log_ratio(mean_distance(from, from - 1, used), context->first_scale));
	}

	float squares = sum_of_products(changes, changes, count) + 1e-20f;

	put(cursor,
		3 * log_ratio(sqrtf(squares / (float) count), mean_distance(recent, recent - 1, count)) -
			1);
	for (int lag = 1; lag <= 2; lag++)
		put(cursor, 3 * sum_of_products(changes, changes + lag, count - lag) / squares);
	put(cursor, squash((recent[count - 1] - recent[-1]) / sqrtf(squares)));

	/* The variance of changes over several steps beside a random walk's, without the drift. */
	for (int lag = 3; lag <= 27; lag *= 3)
	{
		int pairs = count + 1 - lag;
		float drift = (recent[count - 1] - recent[-1]) / (float) count;
		float walk = GREATER(squares / (float) count - drift * drift, 0) * (float) lag;

		for (int i = 0; i < pairs; i++)
			changes[i] = recent[i + lag - 1] - recent[i - 1] - drift * (float) lag;
		put(cursor, pairs > lag
						? squash(2 * log_ratio(sqrtf(sum_of_products(changes, changes, pairs) /
													 (float) pairs),
											   sqrtf(walk)))
						: 0);
	}
}

/* The slope of the adjusted series over all of it, its last half and its last quarter. */
static void
put_slopes(float **cursor, const Context *context)
{
	for (int parts = 1; parts <= 4; parts *= 2)
	{
		int count = GREATER(LESSER(context->standard->length, 512) / parts, 2);
		const float *recent = context->adjusted + context->standard->length - count;
		float ramp[512], size = (float) count;

		for (int i = 0; i < count; i++)
			ramp[i] = (float) i - (size - 1) / 2;

		float slope = 12 * sum_of_products(ramp, recent, count) / (size * (size * size - 1));

		put(cursor, squash(slope * sqrtf(size) / context->first_scale));
	}
}

static void
summarize(const Context *context, Briefing *briefing, Arena *arena)
{
	const Standard *standard = context->standard;
	float *cursor = briefing->summary, scale = context->typical_scale;
	float length = (float) standard->length;

	put_penalties(&cursor, briefing->next_penalties);
	put_penalties(&cursor, briefing->overall_penalties);
	put_periods(&cursor, standard);
	put_changes(&cursor, context, arena);
	put_slopes(&cursor, context);
	put(&cursor, logf(LESSER(length, 2048)) - 4.5f);
	put(&cursor, 8 / length);
	put(&cursor, 0.7f * log_ratio(1, scale) - 1);
	put(&cursor, 4 * context->growth - 1);
	put(&cursor, standard->anchored);
	put(&cursor, standard->anchored ? logf(GREATER(-standard->zero, 0.1f)) - 1.5f : 0);
	put(&cursor, squash(standard->skew));
	put(&cursor, isfinite(standard->floor));
	put(&cursor, isfinite(standard->ceiling));
	put(&cursor, 3 * standard->lowest_share);
	put(&cursor, 3 * standard->highest_share);
	put(&cursor, 3 * standard->repeat_share);
	put(&cursor, 2 * sqrtf(standard->missing_share));
	put(&cursor, standard->present[standard->length - 2] - 1);
	put(&cursor, squash(context->level));
	put(&cursor, squash(8 * context->guides->drift / scale));
	put(&cursor, squash(4 * context->guides->recent_drift / scale));
}

/* Means over the cells of one scale, latest first. */
typedef struct Cells
{
	float values[CELLS_A_SCALE];
	float adjusted[CELLS_A_SCALE];
	float changes[CELLS_A_SCALE];
	float present[CELLS_A_SCALE];
} Cells;

/* Of points [first, end), which are not empty. */
static void
measure_cell(const Context *context, int first, int end, Cells *cells, int cell)
{
	static const float ones[LONGEST_CELL] = {[0 ... LONGEST_CELL - 1] = 1};
	const float *series[] = {context->standard->values + first, context->adjusted + first,
							 context->standard->present + first};
	const float *later = context->adjusted + GREATER(first, 1);
	float sums[] = {*series[0], *series[1], *series[2]}, share = 1 / (float) (end - first);

	if (end - first > 1)
	{
		kernels->dots(ones, series, COUNT_OF(series), end - first, sums);
		cells->changes[cell] = mean_distance(later, later - 1, end - GREATER(first, 1));
	}
	else
		cells->changes[cell] = first > 0 ? fabsf(later[0] - later[-1]) : 0;
	cells->values[cell] = sums[0] * share;
	cells->adjusted[cell] = sums[1] * share;
	cells->present[cell] = sums[2] * share;
}

static void
add_patches(const Context *context, Briefing *briefing, int cell_points, int first_place)
{
	int length = context->standard->length;
	int count = LESSER(CEIL_DIV(length, cell_points), CELLS_A_SCALE);
	float inputs[CELL_WIDTH][CELLS_A_SCALE];
	Cells cells = {0};

	for (int cell = 0, end = length; cell < count; cell++, end -= cell_points)
		measure_cell(context, GREATER(end - cell_points, 0), end, &cells, cell);
	for (int cell = 0; cell < CELLS_A_SCALE; cell++)
	{
		float away = (cells.adjusted[cell] - context->level) / context->typical_scale;

		inputs[0][cell] = squash(cells.values[cell]);
		inputs[1][cell] = 0.7f * squash(away);
		inputs[2][cell] = squash(0.1f * away);
		inputs[3][cell] = 0.7f * squash(cells.changes[cell] / context->first_scale);
		inputs[4][cell] = cells.present[cell] - 0.5f;
	}
	for (int first = 0; first < count; first += PATCH_CELLS)
	{
		float *patch = briefing->patches[briefing->patch_count];

		briefing->patch_places[briefing->patch_count++] = first_place + first / PATCH_CELLS;
		memset(patch, 0, PATCH_WIDTH * sizeof(float));
		kernels->transpose(inputs[0] + first, CELL_WIDTH, LESSER(PATCH_CELLS, count - first),
						   CELLS_A_SCALE, patch, CELL_WIDTH);
	}
}

WIDELY void
describe_history(const Context *context, Briefing *briefing, Arena *arena)
{
	const Standard *standard = context->standard;

	summarize(context, briefing, arena);
	add_patches(context, briefing, 1, 0);
	if (standard->length > CELLS_A_SCALE)
		add_patches(context, briefing, LESSER(GREATER(standard->periods[0], 4), LONGEST_CELL),
					PATCHES_A_SCALE);
}
