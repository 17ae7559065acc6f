/* Forecast scores, and the test of whether a gain over a baseline could be luck. */
#include "series/score.h"

#include <math.h>

typedef struct OriginErrors
{
	int origin;
	int count;
	double over_naive; /* the model's absolute error less the baseline's, summed */
	double over_seasonal;
} OriginErrors;

static double
ratio(double numerator, double denominator)
{
	return denominator > 0 ? numerator / denominator : NAN;
}

double
seasonal_naive(const double *history, int length, int season, int64_t step)
{
	for (int64_t at = (int64_t) length - season + (step - 1) % season; at >= 0; at -= season)
		if (!isnan(history[at]))
			return history[at];
	return history[length - 1];
}

double
seasonal_change(const double *history, int length, int season)
{
	double sum = 0;
	int count = 0;

	for (int at = season; at < length; at++)
	{
		double change = fabs(history[at] - history[at - season]);

		if (!isnan(change))
		{
			sum += change;
			count++;
		}
	}
	return ratio(sum, count);
}

double
quantile_loss(double actual, const double *quantiles, const double *levels, int count)
{
	double sum = 0;

	for (int i = 0; i < count; i++)
	{
		double miss = actual - quantiles[i];

		sum += miss * (miss >= 0 ? levels[i] : levels[i] - 1);
	}
	return ratio(2 * sum, count);
}

/* The regularised incomplete beta function, by its continued fraction (DLMF 8.17.22). */
static double
incomplete_beta(double a, double b, double x)
{
	const int depth = 200;
	bool mirrored = x > (a + 1) / (a + b + 2);
	double p = mirrored ? b : a;
	double q = mirrored ? a : b;
	double y = mirrored ? 1 - x : x;
	double fraction = 1;

	for (int m = depth; m >= 0; m--)
	{
		fraction = 1 - (p + m) * (p + q + m) * y / ((p + 2 * m) * (p + 2 * m + 1)) / fraction;
		if (m > 0)
			fraction = 1 + m * (q - m) * y / ((p + 2 * m - 1) * (p + 2 * m)) / fraction;
	}

	double log_beta = lgamma(p) + lgamma(q) - lgamma(p + q);
	double area = exp(p * log(y) + q * log1p(-y) - log_beta) / (p * fraction);

	return mirrored ? 1 - area : area;
}

double
diebold_mariano(const double *differences, int count, int overlap)
{
	double unit = 0;
	double mean = 0;

	/* With fewer than two separate stretches there is no variance to estimate. */
	if (count < 2 * (overlap + 1))
		return NAN;
	for (int i = 0; i < count; i++)
		unit = fmax(unit, fabs(differences[i]));
	if (unit == 0)
		return 1;
	for (int i = 0; i < count; i++)
		mean += differences[i] / unit / count;

	/* The plain sum of autocovariances can come out near zero or negative; Bartlett's cannot. */
	double plain = 0;
	double bartlett = 0;

	for (int lag = 0; lag <= overlap; lag++)
	{
		double covariance = 0;

		check_cancel();
		for (int i = lag; i < count; i++)
			covariance += (differences[i] / unit - mean) * (differences[i - lag] / unit - mean);
		covariance *= (lag ? 2.0 : 1.0) / count;
		plain += covariance;
		bartlett += covariance * (1 - lag / (overlap + 1.0));
	}

	/* Harvey, Leybourne and Newbold's correction for small samples, and Student's t. */
	double variance = fmax(plain, bartlett) / count;
	double correction = (count - overlap - 1.0) * (count - overlap) / count / count;
	double t_squared = mean * mean / variance * correction;
	double freedom = count - 1;

	return incomplete_beta(freedom / 2, 0.5, freedom / (freedom + t_squared));
}

static OriginErrors *
origin_errors(Tally *tally, int origin)
{
	if (!tally->origin_count || tally->origins[tally->origin_count - 1].origin != origin)
	{
		tally->origins = arena_grow(tally->arena, tally->origins, &tally->origin_capacity,
									tally->origin_count + 1, sizeof(OriginErrors));
		tally->origins[tally->origin_count++] = (OriginErrors){.origin = origin};
	}
	return &tally->origins[tally->origin_count - 1];
}

void
tally_add(Tally *tally, const Outcome *outcome)
{
	double actual = outcome->actual;
	double error = fabs(actual - outcome->forecast);
	double naive_error = fabs(actual - outcome->naive);
	double seasonal_error = fabs(actual - outcome->seasonal_naive);
	OriginErrors *origin = origin_errors(tally, outcome->origin);

	tally->count++;
	tally->error += error;
	tally->error_norm = hypot(tally->error_norm, error);
	tally->naive_error += naive_error;
	tally->seasonal_error += seasonal_error;
	if (outcome->scale > 0)
	{
		tally->scaled_error += error / outcome->scale;
		tally->scaled_count++;
	}
	tally->quantile_loss += outcome->quantile_loss;
	tally->actual_size += fabs(actual);
	tally->covered += outcome->lower <= actual && actual <= outcome->upper;
	tally->moves += actual != outcome->naive;
	tally->moves_called += (actual > outcome->naive && outcome->forecast > outcome->naive) ||
						   (actual < outcome->naive && outcome->forecast < outcome->naive);
	origin->count++;
	origin->over_naive += error - naive_error;
	origin->over_seasonal += error - seasonal_error;
}

/* The steps of one forecast err together, so the test sees one mean for each origin. */
static double
p_value(const Tally *tally, bool against_seasonal, int overlap)
{
	double *differences = NEW(tally->arena, double, tally->origin_count);

	for (size_t i = 0; i < tally->origin_count; i++)
	{
		const OriginErrors *origin = &tally->origins[i];

		differences[i] =
			(against_seasonal ? origin->over_seasonal : origin->over_naive) / origin->count;
	}
	return diebold_mariano(differences, (int) tally->origin_count, overlap);
}

Scores
tally_scores(const Tally *tally, int overlap)
{
	double count = (double) tally->count;

	return (Scores){
		.mae = ratio(tally->error, count),
		.rmse = ratio(tally->error_norm, sqrt(count)),
		.mase = ratio(tally->scaled_error, (double) tally->scaled_count),
		.wql = ratio(tally->quantile_loss, tally->actual_size),
		.coverage = ratio((double) tally->covered, count),
		.direction = ratio((double) tally->moves_called, (double) tally->moves),
		.naive_mae = ratio(tally->naive_error, count),
		.seasonal_naive_mae = ratio(tally->seasonal_error, count),
		.skill = 1 - ratio(tally->error, fmin(tally->naive_error, tally->seasonal_error)),
		.p_value = p_value(tally, tally->seasonal_error < tally->naive_error, overlap),
	};
}
