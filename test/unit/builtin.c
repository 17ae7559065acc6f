/* The shipped built-in model: against PyTorch, and on series whose future follows from a formula.
 */
#include "check.h"

#include "format/checkpoint.h"
#include "model/blend.h"
#include "series/standard.h"
#include "train/synthetic.h"
#include "train/trainer.h"

#define LOWER 3
#define UPPER 11

typedef double (*Formula)(int t);

static Arena *arena;
static Trainer *trainer;

/* [horizon, BLEND_LEVELS] */
static double *
forecast(ForecastCase item)
{
	Run run = {.arena = arena, .threads = 1, .memory = 1 << 28};

	item.quantiles = NEW(arena, double, (size_t) item.horizon *BLEND_LEVELS);
	forecast_cases(trainer_model(trainer), &item, 1, blend_levels, BLEND_LEVELS, &run);
	return item.quantiles;
}

static double *
sample(Formula formula, int count)
{
	double *values = NEW(arena, double, count);

	for (int t = 0; t < count; t++)
		values[t] = formula(t);
	return values;
}

static ForecastCase
case_of(const double *values, int length, int horizon, double period)
{
	return (ForecastCase){
		.values = values, .length = length, .horizon = horizon, .periods = {period}};
}

/* The median's mean absolute error. */
static double
error_of(ForecastCase item, const double *future)
{
	const double *quantiles = forecast(item);
	double sum = 0;

	for (int step = 0; step < item.horizon; step++)
		sum += fabs(quantiles[step * BLEND_LEVELS + BLEND_MEDIAN] - future[step]);
	return sum / item.horizon;
}

/* Standard normal, and the same for the same arguments. */
static double
noise(int t, int stream)
{
	Random seeder = {(uint64_t) stream << 32 | (uint64_t) t}, random = {random_bits(&seeder)};

	return random_normal(&random);
}

static double *
json_doubles(const json_t *array)
{
	double *values = NEW(arena, double, json_array_size(array));

	for (size_t i = 0; i < json_array_size(array); i++)
		values[i] = json_is_null(json_array_get(array, i))
						? NAN
						: json_number_value(json_array_get(array, i));
	return values;
}

static void
compare_with_pytorch(const json_t *expected)
{
	const json_t *values = config_get(expected, "values"), *step;
	const double *periods = json_doubles(config_get(expected, "periods"));
	ForecastCase item =
		case_of(json_doubles(values), (int) json_array_size(values),
				config_int(expected, "horizon", REQUIRED, 1, MAX_HORIZON), periods[0]);
	double *actuals = NEW(arena, double, item.horizon), worst = 0;
	size_t index;

	item.periods[1] = periods[1];
	for (int i = 0; i < item.horizon; i++)
		actuals[i] = NAN;

	const double *ours = forecast(item);

	json_array_foreach(config_get(expected, "steps"), index, step)
	{
		const double *theirs = json_doubles(config_get(step, "quantiles"));
		int at = config_int(step, "step", REQUIRED, 0, item.horizon - 1);

		actuals[at] = json_number_value(config_get(step, "actual"));
		for (int level = 0; level < BLEND_LEVELS; level++)
			worst = fmax(worst, fabs(ours[at * BLEND_LEVELS + level] - theirs[level]));
	}
	worst /= fabs(json_number_value(config_get(expected, "spread")));
	item.actuals = actuals;

	double loss_gap =
		trainer_evaluate(trainer, &item, 1) - json_number_value(config_get(expected, "loss"));

	check(worst < 1e-4 && fabs(loss_gap) < 1e-3,
		  "%d points agree with PyTorch: %.1e of the spread, %.1e in loss", item.length, worst,
		  loss_gap);
}

static void
test_against_pytorch(void)
{
	json_t *fixture = json_load_file("test/fixtures/builtin.json", 0, NULL), *expected;
	size_t index;

	check(json_array_size(config_get(fixture, "cases")) > 10, "the fixture has cases");
	json_array_foreach(config_get(fixture, "cases"), index, expected)
		compare_with_pytorch(expected);
	json_decref(fixture);
}

/* clang-format off */
static double line(int t) { return 3 + 2 * t; }
static double falling(int t) { return 50 - 2 * t; }
static double square(int t) { return t * t; }
static double growth(int t) { return 100 * pow(1.02, t); }
static double weekdays(int t) { return t % 7 < 5 ? 100 : 20; }
static double sawtooth(int t) { return t % 10; }
static double alternating(int t) { return t % 2; }
static double wave(int t) { return sin(t / 5.0); }
static double daily_wave(int t) { return 10 + sin(2 * M_PI * t / 24); }
static double rising_wave(int t) { return 0.1 * t + 5 * sin(2 * M_PI * t / 12); }
static double two_waves(int t) { return sin(2 * M_PI * t / 7) + sin(2 * M_PI * t / 30); }
static double one_step(int t) { return t < 60 ? 10 : 20; }
static double stuck(int t) { return t < 150 ? 5 + noise(t, 1) : 4.5; }
static double clipped(int t) { return fmin(100, 90 + 30 * sin(2 * M_PI * t / 24)); }
static double holed_week(int t) { return t % 11 == 5 || (t > 40 && t < 58) ? NAN : weekdays(t); }
static double noisy_week(int t) { return 100 + 0.05 * t + 10 * sin(2 * M_PI * t / 7) + noise(t, 2); }
static double noisy_ten(int t) { return 100 + 10 * sin(2 * M_PI * t / 10) + noise(t, 3); }
static double rare_sales(int t) { return noise(t, 4) > 1 ? 1 + (noise(t, 5) > 0) : 0; }
/* clang-format on */

static void
test_formulas(void)
{
	static const struct
	{
		const char *name;
		Formula history;
		Formula future;
		int length;
		double period;
		double tolerance; /* on the mean error over 24 steps, in the series' units */
	} cases[] = {
		{"a line", line, line, 30, 7, 0.02},
		{"a line of 10 points", line, line, 10, 0, 0.3},
		{"a line through zero", falling, falling, 20, 12, 0.05},
		{"squares", square, square, 60, 0, 10},
		{"compound growth", growth, growth, 100, 12, 2},
		{"a working week", weekdays, weekdays, 56, 7, 0.1},
		{"a working week with gaps", holed_week, weekdays, 90, 7, 0.5},
		{"a working week without dates", weekdays, weekdays, 56, 0, 0.1},
		{"a cycle of 10 days", sawtooth, sawtooth, 100, 7, 0.01},
		{"three cycles of 10", sawtooth, sawtooth, 30, 0, 0.01},
		{"an alternation", alternating, alternating, 20, 0, 0.01},
		{"a wave of 31.4 steps", wave, wave, 200, 7, 0.01},
		{"a daily wave", daily_wave, daily_wave, 96, 24, 0.005},
		{"a wave on a line", rising_wave, rising_wave, 72, 12, 0.01},
		{"two waves", two_waves, two_waves, 300, 7, 0.02},
		{"a step", one_step, one_step, 100, 7, 0.1},
		{"a stuck sensor", stuck, stuck, 250, 24, 0.03},
		{"a saturating wave", clipped, clipped, 240, 24, 0.05},
		{"a noisy week", noisy_week, noisy_week, 200, 7, 1.1},
		{"a noisy cycle of 10 days", noisy_ten, noisy_ten, 200, 7, 1.3},
	};

	for (int i = 0; i < COUNT_OF(cases); i++)
	{
		int length = cases[i].length;
		double error =
			error_of(case_of(sample(cases[i].history, length), length, 24, cases[i].period),
					 sample(cases[i].future, length + 24) + length);

		check(error < cases[i].tolerance, "continues %s, within %.2g", cases[i].name, error);
	}
}

/* The largest difference between the forecasts of `a` and of offset + factor * a, undone. */
static double
change_under(ForecastCase item, double factor, double offset)
{
	const double *plain = forecast(item);
	double *moved = NEW(arena, double, item.length), worst = 0;

	for (int t = 0; t < item.length; t++)
		moved[t] = offset + factor * item.values[t];
	item.values = moved;

	const double *other = forecast(item);

	for (int step = 0; step < item.horizon; step++)
		for (int level = 0; level < BLEND_LEVELS; level++)
		{
			double undone =
				(other[step * BLEND_LEVELS + (factor > 0 ? level : BLEND_LEVELS - 1 - level)] -
				 offset) /
				factor;

			worst = fmax(worst, fabs(undone - plain[step * BLEND_LEVELS + level]));
		}
	return worst;
}

static void
test_invariance(void)
{
	double *values = sample(noisy_week, 200);
	ForecastCase item = case_of(values, 200, 14, 7);

	check(change_under(item, -1, 0) < 1e-3, "negation only turns the forecast over");
	check(change_under(item, 1e200, 0) < 1e-3, "values near 1e200 give the same forecast");
	check(change_under(item, 1e-12, 0) < 1e-3, "so do values near 1e-12");
	for (int t = 0; t < item.length; t++)
		values[t] -= 105;
	check(change_under(item, 10, 1e12) < 1e-2, "so does 1e12 varying by 100");
	check(change_under(item, -1, -1e6) < 1e-3, "so does a series far below zero");
}

static void
test_outliers(void)
{
	static const double sizes[] = {30, -60, 100, 300, 1e4, -1e9, 1e30};

	for (int i = 0; i < COUNT_OF(sizes); i++)
	{
		double *values = sample(noisy_week, 214), worst = 0;

		for (int at = 20; at < 200; at += 35)
		{
			values[at] += sizes[i];
			worst = fmax(worst, error_of(case_of(values, 200, 14, 7), values + 200));
			values[at] = noisy_week(at);
		}
		check(worst < 2.5, "one value that is off by %g leaves an error of %.2f", sizes[i], worst);
	}
}

/* The 80% band of standard normal noise is 2 * 1.28 wide, whatever is missing. */
static void
test_long_gaps(void)
{
	static const int gaps[] = {20, 100, 300, 3000};
	Random random = {7};

	for (int i = 0; i < COUNT_OF(gaps); i++)
		for (int tail = 1; tail <= 25; tail *= 5)
		{
			int length = 200 + gaps[i] + tail;
			double *values = NEW(arena, double, length);

			for (int t = 0; t < length; t++)
				values[t] = t < 200 || t >= length - tail ? random_normal(&random) : NAN;

			const double *first = forecast(case_of(values, length, 1, 0));
			const Forecaster *model = trainer_model(trainer);
			double band = first[nearest_level(model, 0.9)] - first[nearest_level(model, 0.1)];

			check(band > 0.7 * 2.56 && band < 2 * 2.56,
				  "%d values after a gap of %d, the band is %.2f", tail, gaps[i], band);
		}

	double *line = NEW(arena, double, 510);

	for (int t = 0; t < 510; t++)
		line[t] = t < 50 || t > 497 ? 3 * t : NAN;
	check(error_of(case_of(line, 500, 10, 0), line + 500) < 0.1, "a line crosses a long gap");
}

/* Four days of a noisy daily wave on a wandering level, eight days missing, and a few hours more.
 */
static void
test_band_after_outage(void)
{
	for (int tail = 1; tail <= 9; tail *= 3)
	{
		int length = 12 * 24 + tail, inside = 0;
		double *values = NEW(arena, double, length + 24), band = 0;

		for (int series = 0; series < 100; series++)
		{
			double level = 0;

			for (int t = 0; t < length + 24; t++)
			{
				level += 0.3 * noise(t, 100 + series);
				values[t] = t >= 4 * 24 && t < 12 * 24
								? NAN
								: level + 10 * sin(2 * M_PI * t / 24) + noise(t, 200 + series);
			}

			const double *quantiles = forecast(case_of(values, length, 24, 24));

			for (int t = length; t < length + 24; t++, quantiles += BLEND_LEVELS)
			{
				inside += values[t] >= quantiles[LOWER] && values[t] <= quantiles[UPPER];
				band += (quantiles[UPPER] - quantiles[LOWER]) / 2400;
			}
		}

		/* The variance of the noise, of the level that it hides, and of 12 hours' wandering. */
		double ideal = 2.56 * sqrt(1 + 1.0 / tail + 12 * 0.09);

		check(inside > 70 * 24 && band < 2 * ideal,
			  "%d hours after an outage, the 80%% band covers %.0f%% at %.1f times the ideal width",
			  tail, inside / 24.0, band / ideal);
	}
}

static void
test_horizons(void)
{
	ForecastCase item = case_of(sample(noisy_week, 300), 300, MAX_HORIZON, 7);
	const double *far = forecast(item);
	double narrowest = INFINITY, worst = 0;

	for (const double *row = far; row < far + MAX_HORIZON * BLEND_LEVELS; row += BLEND_LEVELS)
		narrowest = fmin(narrowest, row[UPPER] - row[LOWER]);
	check(narrowest > 2, "over 10,000 steps the band is never under %.2f; the noise's is 2.56",
		  narrowest);
	for (item.horizon = 1; item.horizon < 200; item.horizon = 2 * item.horizon + 1)
	{
		const double *near = forecast(item);

		for (int i = 0; i < item.horizon * BLEND_LEVELS; i++)
			worst = fmax(worst, fabs(near[i] - far[i]));
	}
	check(worst < 1e-3, "the first steps do not depend on the horizon: %.1e", worst);
}

/* A walk's drift so far says little about 10,000 steps on, when it may well be where it is now. */
static void
test_far_walks(void)
{
	int inside = 0, walks = 12;

	for (int walk = 0; walk < walks; walk++)
	{
		double values[500] = {100};

		for (int t = 1; t < COUNT_OF(values); t++)
			values[t] = values[t - 1] + noise(t, 600 + walk);

		const double *last =
			forecast(case_of(values, 500, MAX_HORIZON, 7)) + (MAX_HORIZON - 1) * BLEND_LEVELS;

		inside += last[LOWER] < values[499] && values[499] < last[UPPER];
	}
	check(inside >= walks - 2, "the farthest band holds the last value of %d of %d walks", inside,
		  walks);
}

static void
test_counts(void)
{
	const double *quantiles = forecast(case_of(sample(rare_sales, 200), 200, 1, 7));

	check(quantiles[0] == 0 && quantiles[BLEND_MEDIAN] == 0 && quantiles[BLEND_LEVELS - 2] >= 1,
		  "sales on one day in six have a median of exactly 0, and a band that reaches a sale");
}

static void
test_random_walks(void)
{
	double inside = 0, moves = 0;
	int walks = 150, horizon = 10;

	for (int walk = 0; walk < walks; walk++)
	{
		double values[310] = {100};

		for (int t = 1; t < COUNT_OF(values); t++)
			values[t] = values[t - 1] + noise(t, 100 + walk);

		const double *row = forecast(case_of(values, 300, horizon, 5));

		for (int step = 0; step < horizon; step++, row += BLEND_LEVELS)
		{
			inside += row[LOWER] <= values[300 + step] && values[300 + step] <= row[UPPER];
			moves += fabs(row[BLEND_MEDIAN] - values[299]) / sqrt(step + 1);
		}
	}
	inside /= walks * horizon;
	moves /= walks * horizon;
	check(fabs(inside - 0.8) < 0.06, "on random walks the 80%% band covers %.2f", inside);
	check(moves < 0.15, "and the median stays within %.2f deviations of the last value", moves);
}

/* Every short length with every period, few distinct values, and gaps. */
static void
test_awkward_histories(void)
{
	static const double periods[][2] = {{0, 0}, {2, 4}, {4, 0}, {7, 365.25}, {24, 168}, {5, 7}};
	Random random = {7};
	int faults = 0;

	for (int round = 0; round < 1500; round++)
	{
		ArenaMark mark = arena_mark(arena);
		int length = 2 + (int) random_below(&random, round % 10 == 0 ? 400 : 30);
		double *values = NEW(arena, double, length), gaps = round % 3 * 0.48;
		ForecastCase item = case_of(values, length, 1 + (int) random_below(&random, 40), 0);

		memcpy(item.periods, periods[random_below(&random, COUNT_OF(periods))],
			   sizeof item.periods);
		for (int t = 0; t < length; t++)
			values[t] = t > 0 && t < length - 1 && random_uniform(&random) < gaps
							? NAN
							: floor(exp(random_normal(&random) * (1 + round % 7 * 3)));

		const double *quantiles = forecast(item);

		for (int i = 0; i < item.horizon * BLEND_LEVELS; i++)
			faults += !isfinite(quantiles[i]);
		arena_release(arena, mark);
	}
	check(faults == 0, "awkward histories give finite numbers");
}

static void
test_periods(void)
{
	ForecastCase item = case_of(NULL, 1000, 1, 0);
	double values[1000];
	int false_alarms = 0;

	item.values = values;
	for (int t = 0; t < item.length; t++)
		values[t] = 5 * sin(2 * M_PI * t / 24) - 4 * (t / 24 % 7 >= 5) + noise(t, 6);

	Standard found = standardize(&item, arena);

	check(found.periods[0] == 24 && found.periods[1] == 168, "hours without times show %d and %d",
		  found.periods[0], found.periods[1]);
	for (int series = 0; series < 200; series++)
	{
		item.length = 20 + 4 * series;
		for (int t = 1; t < item.length; t++)
			values[t] = series % 2 * values[t - 1] + noise(t, 300 + series);
		false_alarms += standardize(&item, arena).periods[0] > 0;
	}
	check(false_alarms <= 6, "%d of 200 series of noise seem to have a period", false_alarms);
}

static void
test_covariates(void)
{
	enum
	{
		LENGTH = 200,
		TOTAL = LENGTH + 28
	};
	double sales[TOTAL], price[TOTAL], offer[TOTAL], junk[TOTAL] = {0}, plain[TOTAL];
	const Covariate covariates[] = {{junk, true, false}, {price, true, false}, {offer, true, true}};
	ForecastCase item = case_of(sales, LENGTH, TOTAL - LENGTH, 7);

	for (int t = 0; t < TOTAL; t++)
	{
		offer[t] = noise(t, 7) < 0.8 ? 1 : noise(t, 8) < 0 ? 0 : 2;
		price[t] = 1e9 + noise(t, 9);
		junk[t] = (t > 0 ? junk[t - 1] : 0) + noise(t, 10);
		plain[t] = noisy_week(t);
		sales[t] = plain[t] - 6 * (price[t] - 1e9) + (offer[t] == 0 ? 30 : offer[t] == 2 ? -12 : 0);
	}
	item.covariates = covariates;
	item.covariate_count = 3;

	double error = error_of(item, sales + LENGTH);

	check(error < 1.2, "a price and a kind of offer explain sales to within %.2f, the noise",
		  error);
	item.values = plain;
	error = error_of(item, plain + LENGTH);
	item.covariate_count = 0;
	check(error == error_of(item, plain + LENGTH),
		  "where they explain nothing, they change nothing");
}

/* Padded loops read past what they need. Under AddressSanitizer, what they find there is NaN. */
static void
test_padding(void)
{
	const double *values = sample(rare_sales, 400);
	int spoilt = 0;

	for (int period = 2; period < 70; period++)
		for (int horizon = 1; horizon < 120; horizon += 12)
		{
			ArenaMark mark = arena_mark(arena);
			ForecastCase item = case_of(values, 400 - period, horizon, period);
			Standard standard = standardize(&item, arena);
			const Guides *guides = guides_for(&standard, horizon, arena);

			for (int guide = 0; guide < PADDED(GUIDES); guide++)
			{
				spoilt += !isfinite(guides->next_errors[guide] + guides->paths[horizon - 1][guide]);
				for (int step = 0; step < guides->reach; step++)
					spoilt += !isfinite(guides->step_errors[step][guide]);
			}
			arena_release(arena, mark);
		}
	check(spoilt == 0, "memory that was never set spoils %d of the guides' numbers", spoilt);
}

/* The hand-written gradient of the loss, against finite differences. */
static void
test_gradient(void)
{
	Random random = {3};
	int wrong = 0, tried = 0;

	while (tried < 60 * BLEND_OUTPUTS)
	{
		ForecastCase item = synthetic_case(&random, arena);
		Briefing briefing;
		BlendControls controls, gradient;
		float *at = (float *) &controls;

		if (!history_varies(item.values, item.length))
			continue;
		brief_case(&item, &briefing, arena);
		for (int i = 0; i < BLEND_OUTPUTS; i++)
			at[i] = (float) random_normal(&random) / 2;

		double loss =
			blend_loss(&briefing.standard, briefing.steps, &controls, 1, item.actuals, &gradient);

		for (int i = 0; i < BLEND_OUTPUTS; i++, tried++)
		{
			float middle = at[i];
			double misses[2];

			for (int side = 0; side < 2; side++)
			{
				float step = side ? 0.002f : -0.002f;

				at[i] = middle + step;
				misses[side] = (blend_loss(&briefing.standard, briefing.steps, &controls, 1,
										   item.actuals, NULL) -
								loss) /
								   step -
							   ((float *) &gradient)[i];
			}
			at[i] = middle;

			/* Near a kink of the pinball loss the two sides differ, and the slope lies between. */
			wrong +=
				fmax(fmin(misses[0], misses[1]), -fmax(misses[0], misses[1])) > 1e-3 * (1 + loss);
		}
	}
	check(wrong == 0, "%d of %d slopes differ from finite differences", wrong, tried);
}

int
main(void)
{
	arena = arena_create(NO_LIMIT);
	trainer = trainer_from(checkpoint_open_folder("models/builtin", arena),
						   &(TrainerOptions){.threads = 1, .exact = true}, arena);
	test_against_pytorch();
	test_formulas();
	test_invariance();
	test_outliers();
	test_long_gaps();
	test_band_after_outage();
	test_horizons();
	test_far_walks();
	test_counts();
	test_random_walks();
	test_awkward_histories();
	test_periods();
	test_covariates();
	test_padding();
	test_gradient();
	arena_destroy(arena);
	return checks_done();
}
