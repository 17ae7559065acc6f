/* Covariates known ahead, for a model that reads only the series: a regression takes their part. */
#ifndef SERIES_DRIVERS_H
#define SERIES_DRIVERS_H

#include "base/arena.h"
#include "series/case.h"
#include "series/effect.h"

/*
 * Takes the covariates, and what they explain, out of the case, which still varies. Returns
 * [horizon] effects on its forecast, or NULL if they explain nothing.
 */
const Effect *remove_drivers(ForecastCase *item, Arena *arena);

#endif
