/* What every forecasting family provides, and the one way to run them. */
#ifndef MODEL_FORECASTER_H
#define MODEL_FORECASTER_H

#include "nn/rows.h"
#include "series/case.h"

#define MAX_LEVELS 128

struct json_t;
typedef struct Forecaster Forecaster;

/* A family puts this first in a struct of its own. */
struct Forecaster
{
	int context;		  /* it reads at most this many of the latest steps */
	int min_points;		  /* it needs this many values that are present */
	const double *levels; /* of its own quantiles, ascending; they span 0.5 */
	int level_count;
	bool past_covariates;
	bool known_covariates;

	/* A case's multiply-adds and working memory, roughly, for dividing the work. */
	void (*estimate)(const Forecaster *self, const ForecastCase *item, size_t *cost, size_t *bytes);

	/*
	 * Fills each case's quantiles at the model's own levels, for any horizon. It may run as a
	 * pool task. Cases are within the context, not constant, and without actuals. Their values have
	 * been divided by a power of two, to at most 1 in size, so sums and squares in double are safe;
	 * the family centres and scales them in double before going to float.
	 */
	void (*predict)(const Forecaster *self, const ForecastCase *cases, int count, Run *run);

	/*
	 * NULL unless the family can be trained. Takes cases like predict's, with actuals, and
	 * returns the sum of their losses. Under a tape, it also sets the gradient of that sum on
	 * the network's output, ready for the backward pass.
	 */
	double (*loss)(const Forecaster *self, const ForecastCase *cases, int count, Run *run);
};

/*
 * Forecasts any number of cases, within run->memory and on run->threads, at the given levels,
 * which lie within the model's own. Quantiles never cross. Longer histories are cut to the
 * context. A case that the model cannot give finite numbers for has NaN.
 */
void forecast_cases(const Forecaster *model, const ForecastCase *cases, int count,
					const double *levels, int level_count, Run *run);

/*
 * The case as predict and loss take it, in `arena`: cut to the context, with values and actuals
 * scaled. Returns false if the history is constant.
 */
bool prepare_case(const Forecaster *model, const ForecastCase *raw, ForecastCase *prepared,
				  Arena *arena);

/* Reads a configuration's "quantiles": ascending levels between 0 and 1, which include 0.5. */
void forecaster_read_levels(Forecaster *model, const struct json_t *list, Arena *arena);

/* The index of the model's level nearest to this one. */
int nearest_level(const Forecaster *model, double level);

#endif
