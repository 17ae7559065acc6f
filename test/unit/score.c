/* Scores against arithmetic done by hand, and p-values against SciPy's t distribution. */
#include <math.h>

#include "base/random.h"
#include "check.h"
#include "series/score.h"

static void
check_near(double value, double expected, const char *what)
{
	check(fabs(value - expected) <= 1e-8 * fabs(expected), "%s: %g", what, value);
}

static void
test_baselines(void)
{
	static const double history[] = {1, 2, 3, 5, NAN, 9};

	check_near(seasonal_naive(history, 6, 3, 1), 5, "seasonal naive");
	check_near(seasonal_naive(history, 6, 3, 2), 2, "it looks further back past a gap");
	check_near(seasonal_naive(history, 6, 3, 6), 9, "it repeats past one season");
	check_near(seasonal_naive(history, 6, 8, 1), 9, "without a season it is the last value");
	check_near(seasonal_change(history, 6, 3), (4 + 6) / 2.0, "change over a season");
	check(isnan(seasonal_change(history, 6, 6)), "no change without two seasons");
	check_near(quantile_loss(10, (double[]){6, 9, 12}, (double[]){0.1, 0.5, 0.9}, 3),
			   2 * (0.1 * 4 + 0.5 * 1 + 0.1 * 2) / 3, "quantile loss");
}

static void
test_tally(Arena *arena, double unit)
{
	/* actual, forecast, lower, upper, naive, seasonal naive, scale, quantile loss */
	static const double rows[][8] = {
		{10, 9, 8, 10, 7, 12, 2, 1},
		{12, 15, 13, 17, 7, 11, 2, 2},
		{-4, -2, -5, 0, -3, -8, 4, 3},
		{-3, -3, -5, 0, -3, 0, 0, 0.5},
	};
	Tally tally = {.arena = arena};

	for (int i = 0; i < COUNT_OF(rows); i++)
	{
		const double *row = rows[i];

		tally_add(&tally,
				  &(Outcome){i / 2, row[0] * unit, row[1] * unit, row[2] * unit, row[3] * unit,
							 row[4] * unit, row[5] * unit, row[6] * unit, row[7] * unit});
	}

	Scores scores = tally_scores(&tally, 0);

	check_near(scores.mae / unit, 6 / 4.0, "mae");
	check_near(scores.rmse / unit, sqrt(14 / 4.0), "rmse");
	check_near(scores.mase, (0.5 + 1.5 + 0.5) / 3, "mase leaves out a scale of zero");
	check_near(scores.wql, 6.5 / 29, "wql");
	check_near(scores.coverage, 0.75, "coverage includes the band's edge");
	check_near(scores.direction, 2 / 3.0, "direction leaves out what did not move");
	check_near(scores.naive_mae / unit, 9 / 4.0, "naive mae");
	check_near(scores.seasonal_naive_mae / unit, 10 / 4.0, "seasonal naive mae");
	check_near(scores.skill, 1 - 6 / 9.0, "skill");
	/* The origins gain 2 and -0.5, so t = 0.6; with one degree of freedom it is Cauchy. */
	check_near(scores.p_value, 1 - 2 * atan(0.6) / M_PI, "p-value");
}

static void
test_degenerate_tallies(Arena *arena)
{
	Tally tally = {.arena = arena};
	Scores scores = tally_scores(&tally, 0);

	check(isnan(scores.mae) && isnan(scores.rmse) && isnan(scores.p_value), "no outcomes");
	for (int origin = 0; origin < 5; origin++)
		tally_add(&tally, &(Outcome){.origin = origin});
	scores = tally_scores(&tally, 0);
	check(scores.mae == 0 && scores.coverage == 1 && scores.p_value == 1, "zeros are a tie");
	check(isnan(scores.mase) && isnan(scores.wql) && isnan(scores.direction) && isnan(scores.skill),
		  "zeros have no ratios");
}

static double
p_value_of_sine(Arena *arena, int count, double shift)
{
	double *differences = NEW(arena, double, count);

	for (int i = 0; i < count; i++)
		differences[i] = sin(i) + shift;
	return diebold_mariano(differences, count, 0);
}

static void
test_p_values(Arena *arena)
{
	static const double waves[] = {.3, .9, 1.4, .8, -.2, -.6, .1, .7, 1.1, .5, .2, .4};

	/* Without overlap the test is scipy.stats.ttest_1samp. */
	check_near(diebold_mariano(waves, 12, 0), 0.014759094513055241, "no overlap");
	check_near(p_value_of_sine(arena, 2, 0.3), 0.336384562883091, "two origins");
	check_near(p_value_of_sine(arena, 5000, 0.01), 0.30525197277181304, "many origins");
	check_near(p_value_of_sine(arena, 5000, 0.2), 7.164860016051999e-86, "far in the tail");
	check_near(p_value_of_sine(arena, 100000, 0.004), 0.0723467583882651, "the most origins");
	check_near(diebold_mariano(waves, 12, 1), 0.0848024455283988, "overlap");
	check_near(diebold_mariano(waves, 12, 3), 0.051170533660959604, "a negative plain variance");
	check(isnan(diebold_mariano(waves, 12, 6)), "too much overlap");
	check(diebold_mariano((double[]){2, 2, 2, 2}, 4, 0) == 0, "the same gain every time");
	check_near(diebold_mariano((double[]){1, -1}, 2, 0), 1, "gains that cancel");
}

/* Sums of 5 shocks, each shared with 4 neighbours. Ignoring that rejects a third of the time. */
static void
test_false_alarms(void)
{
	Random random = {1};
	int alarms = 0;

	for (int trial = 0; trial < 2000; trial++)
	{
		double differences[100] = {0};

		for (int shock = 0; shock < 104; shock++)
		{
			double size = random_normal(&random);

			for (int i = GREATER(shock - 4, 0); i <= LESSER(shock, 99); i++)
				differences[i] += size;
		}
		alarms += diebold_mariano(differences, 100, 4) < 0.05;
	}
	check(alarms > 60 && alarms < 170, "%d false alarms in 2000 at the 5%% level", alarms);
}

int
main(void)
{
	Arena *arena = arena_create(NO_LIMIT);

	test_baselines();
	test_tally(arena, 1);
	test_tally(arena, 1e200);
	test_tally(arena, 1e-200);
	test_degenerate_tallies(arena);
	test_p_values(arena);
	test_false_alarms();
	arena_destroy(arena);
	return checks_done();
}
