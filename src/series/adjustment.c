#include "series/adjustment.h"

#include <math.h>
#include <string.h>

#include "series/dates.h"
#include "series/drivers.h"
#include "series/occasions.h"
#include "series/summer_time.h"

/* Of a logistic distribution whose mean size is 1. */
#define LOGISTIC_SCALE 0.72

/* Before this, a month's working days cannot be told from its season. */
#define FEWEST_MONTHS 36

/* Small counts are too rough to show a few per cent. */
static bool
has_zero(const ForecastCase *item)
{
	for (int t = 0; t < item->length; t++)
		if (item->values[t] == 0)
			return true;
	return false;
}

/* A month's total often grows or shrinks with them, and they differ from year to year. */
static void
add_working_days(ForecastCase *item, Arena *arena)
{
	Covariate *covariates = NEW(arena, Covariate, item->covariate_count + 1);

	for (int i = 0; i < item->covariate_count; i++)
		covariates[i] = item->covariates[i];
	covariates[item->covariate_count++] = (Covariate){working_days(item, arena), .known = true};
	item->covariates = covariates;
}

Adjustment
adjust_case(const ForecastCase *item, Arena *arena)
{
	Adjustment adjustment = {.rest = *item};

	if (item->dates.monthly && item->length >= FEWEST_MONTHS && !has_zero(item))
		add_working_days(&adjustment.rest, arena);
	adjustment.driven = remove_drivers(&adjustment.rest, arena);
	adjustment.occasions = remove_occasions(&adjustment.rest, arena);
	adjustment.places = follow_wall_clock(&adjustment.rest, arena);
	return adjustment;
}

static void
restore_effect(Effect effect, const double *levels, int count, double *quantiles)
{
	double median = quantiles[count / 2], scale = 1 + effect.gain;

	for (int i = 0; i < count && !is_ordinary(effect); i++)
	{
		double apart = scale * (quantiles[i] - median);

		if (effect.doubt > 0)
			apart = copysign(
				hypot(apart, effect.doubt * LOGISTIC_SCALE * log(levels[i] / (1 - levels[i]))),
				levels[i] - 0.5);
		quantiles[i] = scale * median + effect.shift + apart;
	}
}

void
undo_adjustment(const Adjustment *adjustment, const double *levels, int level_count,
				const ForecastCase *item)
{
	for (size_t step = 0; step < (size_t) item->horizon; step++)
	{
		size_t place = adjustment->places ? (size_t) adjustment->places[step] : step;
		double *quantiles = item->quantiles + step * level_count;

		memcpy(quantiles, adjustment->rest.quantiles + place * level_count,
			   level_count * sizeof(double));
		if (adjustment->occasions)
			restore_effect(adjustment->occasions[step], levels, level_count, quantiles);
		if (adjustment->driven)
			restore_effect(adjustment->driven[step], levels, level_count, quantiles);
	}
}
