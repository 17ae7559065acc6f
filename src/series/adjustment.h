/* What the built-in model is spared: covariates, the calendar's occasions and clock changes. */
#ifndef SERIES_ADJUSTMENT_H
#define SERIES_ADJUSTMENT_H

#include "base/arena.h"
#include "series/case.h"
#include "series/effect.h"

/* Each array is [horizon], or NULL if there was nothing of its kind. */
typedef struct Adjustment
{
	ForecastCase rest; /* never constant; its horizon may differ */
	const Effect *driven;
	const Effect *occasions;
	const int *places;
} Adjustment;

Adjustment adjust_case(const ForecastCase *item, Arena *arena);

/* Fills the case's quantiles from those of the rest. The median is the middle level. */
void undo_adjustment(const Adjustment *adjustment, const double *levels, int level_count,
					 const ForecastCase *item);

#endif
