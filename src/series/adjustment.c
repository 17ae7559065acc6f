#include "series/adjustment.h"

#include <string.h>

#include "series/drivers.h"
#include "series/summer_time.h"

Adjustment
adjust_case(const ForecastCase *item, Arena *arena)
{
	Adjustment adjustment = {.rest = *item};

	adjustment.driven = remove_drivers(&adjustment.rest, arena);
	adjustment.occasions = remove_occasions(&adjustment.rest, arena);
	adjustment.places = follow_wall_clock(&adjustment.rest, arena);
	return adjustment;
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
			restore_occasion(adjustment->occasions[step], levels, level_count, quantiles);
		for (int i = 0; adjustment->driven && i < level_count; i++)
			quantiles[i] += adjustment->driven[step];
	}
}
