/* Covariates known ahead, for a model that reads only the series: a regression takes their part. */
#ifndef SERIES_DRIVERS_H
#define SERIES_DRIVERS_H

#include "base/arena.h"
#include "series/case.h"

typedef struct Drivers
{
	ForecastCase rest;	   /* the case, less what the covariates explain; never constant */
	const double *effects; /* [horizon] to add to its forecast; NULL if they explain nothing */
} Drivers;

Drivers explain_by_drivers(const ForecastCase *item, Arena *arena);

#endif
