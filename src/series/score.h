/* How good forecasts turned out to be, beside two baselines. An undefined figure is NaN. */
#ifndef SERIES_SCORE_H
#define SERIES_SCORE_H

#include "base/arena.h"

/* One forecast value and what then happened. */
typedef struct Outcome
{
	int origin; /* counts a series' origins from 0, oldest first */
	double actual;
	double forecast;
	double lower;
	double upper;
	double naive; /* the last value at the origin */
	double seasonal_naive;
	double scale;		  /* seasonal_change() of the history at the origin */
	double quantile_loss; /* quantile_loss() of the forecast */
} Outcome;

/* Sums over a series' outcomes. Start from {.arena = arena}. */
typedef struct Tally
{
	Arena *arena;
	int64_t count;
	double error;
	double error_norm;
	double naive_error;
	double seasonal_error;
	double scaled_error;
	int64_t scaled_count;
	double quantile_loss;
	double actual_size;
	int64_t covered;
	int64_t moves;
	int64_t moves_called;
	struct OriginErrors *origins;
	size_t origin_count;
	size_t origin_capacity;
} Tally;

typedef struct Scores
{
	double mae;
	double rmse;
	double mase;
	double wql;
	double coverage;
	double direction;
	double naive_mae;
	double seasonal_naive_mae;
	double skill;
	double p_value;
} Scores;

/* Outcomes come in the order of their origins. */
void tally_add(Tally *tally, const Outcome *outcome);

/* `overlap` is how many later origins forecast some of the same times as any one origin. */
Scores tally_scores(const Tally *tally, int overlap);

/*
 * The latest value a whole number of seasons before `step` (from 1), or the last value if there
 * is none. Missing values are NaN, and the last is present.
 */
double seasonal_naive(const double *history, int length, int season, int64_t step);

/* The mean absolute change over a season. */
double seasonal_change(const double *history, int length, int season);

/* Twice the pinball loss, averaged over the levels. */
double quantile_loss(double actual, const double *quantiles, const double *levels, int count);

/*
 * The two-sided p-value of the Diebold-Mariano test that these differences in loss average zero,
 * when each is correlated with the next `overlap`.
 */
double diebold_mariano(const double *differences, int count, int overlap);

#endif
