/*
 * Paydays, month ends and holidays, for a model that reads only the series. They come back by the
 * calendar and not after a fixed number of steps, so the model would put them on the wrong day.
 */
#ifndef SERIES_OCCASIONS_H
#define SERIES_OCCASIONS_H

#include "base/arena.h"
#include "series/case.h"

/* On a step, a value is (1 + gain) * the ordinary one + shift, give or take `doubt` more. */
typedef struct DayEffect
{
	double gain;
	double shift;
	double doubt; /* a mean size */
} DayEffect;

/*
 * Replaces the history with one of ordinary days, which is never constant, and drops the actuals of
 * the others. Returns [horizon] effects, or NULL, and no change, if the history shows none.
 */
const DayEffect *remove_occasions(ForecastCase *item, Arena *arena);

/* From the quantiles of an ordinary day, with the median in their middle. */
void restore_occasion(DayEffect effect, const double *levels, int count, double *quantiles);

#endif
