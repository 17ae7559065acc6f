/* Joins a series' history to its future: the times, the actuals and the covariates. */
#include "series/outlook.h"

#include <math.h>
#include <stdlib.h>

#include "series/future.h"
#include "series/history.h"
#include "series/summer_time.h"

/* Finds the row of each future slot. Returns how many slots the rows reach. */
static int
place_later_rows(Layout *layout)
{
	const Series *series = layout->series;
	Outlook *outlook = layout->outlook;
	int horizon = outlook->item.horizon;
	int64_t reach = grid_spacing(&outlook->grid) / 2;
	int64_t *misses = NEW(layout->rules->scratch, int64_t, horizon);
	Grid grid = outlook->grid;
	int64_t at = -1;

	grid.drifts = false;
	layout->future_rows = NEW(layout->rules->scratch, int, horizon);
	for (int i = 0; i < horizon; i++)
		layout->future_rows[i] = NO_ROW;
	for (int row = layout->end; row < series->count && at < horizon; row++)
	{
		int64_t error;

		find_slots(&grid, &series->times[row], 1, &at, &error);
		at -= outlook->last_slot + 1;
		if (at < 0 || at >= horizon || llabs(error) > reach)
			continue;
		if (series->times[row] == series->times[row - 1] && llabs(error) <= misses[at])
			layout->future_rows[at] = TWO_ROWS;
		else if (layout->future_rows[at] == NO_ROW || llabs(error) < misses[at])
		{
			layout->future_rows[at] = row;
			misses[at] = llabs(error);
		}
	}
	return (int) GREATER(0, LESSER(at + 1, horizon));
}

static void
find_actuals(Layout *layout, int reached)
{
	Outlook *outlook = layout->outlook;
	double *by_slot = NEW(layout->arena, double, outlook->item.horizon);
	double *by_step = NEW(layout->arena, double, outlook->steps);

	for (int i = 0; i < outlook->item.horizon; i++)
	{
		int row = layout->future_rows[i];

		if (row == NO_ROW && i < reached)
			by_slot[i] = absent_value(layout, outlook->last_slot + 1 + i);
		else
			by_slot[i] = row >= 0 && isfinite(layout->series->values[row])
							 ? layout->series->values[row]
							 : NAN;
	}
	for (int step = 0; step < outlook->steps; step++)
	{
		int position = outlook->positions[step];

		/* A time that only borrows the next slot's forecast has no actual there. */
		bool borrowed = step + 1 < outlook->steps && outlook->positions[step + 1] == position;

		by_step[step] = borrowed ? NAN : by_slot[position];
	}
	outlook->item.actuals = by_slot;
	outlook->actuals = by_step;
}

/* Numbers the categories that occur here from 0, so that other series and rows do not matter. */
static void
renumber_categories(double *values, int count, Arena *scratch)
{
	double *present = NEW(scratch, double, count);
	int total = 0, distinct = 0;

	for (int i = 0; i < count; i++)
		if (!isnan(values[i]))
			present[total++] = values[i];
	qsort(present, total, sizeof(double), compare_doubles);
	for (int i = 0; i < total; i++)
		if (i == 0 || present[i] != present[distinct - 1])
			present[distinct++] = present[i];
	for (int i = 0; i < count; i++)
		if (!isnan(values[i]))
		{
			const double *found =
				bsearch(&values[i], present, distinct, sizeof(double), compare_doubles);

			values[i] = (double) (found - present);
		}
}

static const char *
gather_covariate(const Layout *layout, int column, Covariate *covariate)
{
	const Rules *rules = layout->rules;
	const CovariateColumn *about = &rules->covariates[column];
	int count = layout->length + (about->known ? layout->outlook->item.horizon : 0);
	double *values = NEW(layout->arena, double, count);

	for (int i = 0; i < count; i++)
	{
		int row = i < layout->length ? layout->rows[i] : layout->future_rows[i - layout->length];

		if (row == TWO_ROWS)
		{
			int64_t time = slot_time(&layout->outlook->grid,
									 layout->outlook->last_slot + 1 + i - layout->length);

			return duplicate_problem(
				layout, count_through(layout->series->times, layout->series->count - 1, time - 1));
		}
		values[i] =
			row == NO_ROW
				? NAN
				: layout->series->covariates[(size_t) row * rules->covariate_count + column];
		if (isinf(values[i]))
			return arena_printf(layout->arena, "\"%s\" is infinite at %s", about->name,
								row_time(layout, row));
	}
	if (about->categorical)
		renumber_categories(values, count, rules->scratch);
	*covariate = (Covariate){values, about->known, about->categorical};
	return NULL;
}

static const char *
gather_covariates(Layout *layout, int reached)
{
	const Rules *rules = layout->rules;
	Outlook *outlook = layout->outlook;
	Covariate *covariates = NEW(layout->arena, Covariate, rules->covariate_count);

	for (int column = 0; column < rules->covariate_count; column++)
	{
		if (rules->covariates[column].known && reached < outlook->item.horizon)
			return arena_printf(layout->arena,
								"known_cols need future rows, with a NULL value, up to %s",
								time_text(layout->arena, rules->timing.kind, rules->timing.zone,
										  outlook->times[outlook->steps - 1]));

		const char *problem = gather_covariate(layout, column, &covariates[column]);

		if (problem)
			return problem;
	}
	outlook->item.covariates = covariates;
	outlook->item.covariate_count = rules->covariate_count;
	return NULL;
}

/* Rows older than the model's context still tell which clock they keep, if the caller set none. */
static Series
past_rows(const Layout *layout)
{
	const Series *series = layout->series;
	int first = GREATER(layout->end - ROWS_CONSIDERED, 0);

	if (layout->rules->max_points)
		first = GREATER(first,
						count_through(series->times, layout->end, layout->outlook->first_time - 1));
	return (Series){.count = layout->end - first,
					.times = series->times + first,
					.values = series->values + first};
}

Outlook
make_outlook(const Series *series, const Rules *rules, int64_t as_of, Arena *arena)
{
	ArenaMark mark = arena_mark(rules->scratch);
	Outlook outlook = {0};
	Layout layout = {series, rules, &outlook, .arena = arena};

	check_cancel();
	outlook.problem = lay_out_history(&layout, as_of);
	if (!outlook.problem && rules->horizon > 0)
		outlook.problem = plan_future(&outlook, rules, arena);
	if (!outlook.problem)
	{
		int reached = place_later_rows(&layout);
		Series past = past_rows(&layout);

		find_actuals(&layout, reached);
		note_clock_changes(&outlook, &past, &rules->timing, arena);
		outlook.problem = gather_covariates(&layout, reached);
	}
	arena_release(rules->scratch, mark);
	return outlook;
}
