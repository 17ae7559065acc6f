/* One series on a regular grid, as a forecasting model takes it. */
#ifndef SERIES_CASE_H
#define SERIES_CASE_H

#include "base/common.h"

#define MAX_HORIZON 10000
#define MAX_PERIODS 2

typedef struct Covariate
{
	/* Aligned with the history: [length], then [horizon] more if known. NaN is missing. */
	const double *values;
	bool known;
	bool categorical; /* values are codes 0, 1, ... in the order of the categories' text */
} Covariate;

/* Where a daily or monthly series lies in the calendar: see dates.h. */
typedef struct Dates
{
	unsigned weekdays; /* if its steps are days, a bit for each that it has, from Monday */
	bool monthly;
	int64_t last; /* the number of the last value's month, or of its day among those weekdays */
} Dates;

/* From `step` on, counted from the history's last, the wall clock is `shift` steps further on. */
typedef struct ClockChange
{
	int step;
	int shift;
} ClockChange;

typedef struct ForecastCase
{
	/* Oldest first, finite or NaN for missing. The first and the last are present. */
	const double *values;
	int length;
	int horizon;

	/*
	 * The cycles that the times imply, in steps, shortest first; 0 where there is none or the
	 * times are integers. Hours: 24, 168. Days: 7, 365.25. Weekdays: 5, 260.9. Weeks: 52.18.
	 * Months: 12. Quarters: 4. Sessions: the bars in a day, and in a week.
	 */
	double periods[MAX_PERIODS];
	Dates dates;

	/* Only for a series that keeps to the wall clock, and not in training: see summer_time.h. */
	const ClockChange *clock_changes;
	int clock_change_count;

	const Covariate *covariates;
	int covariate_count;

	/* Set by prepare_case: the values and actuals have been divided by 2 to this power. */
	int exponent;

	/* Training only: [horizon] values that followed; NaN is missing. */
	const double *actuals;

	/* The result, allocated by the caller: [horizon, levels]. */
	double *quantiles;
} ForecastCase;

#endif
