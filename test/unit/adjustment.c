/* What must hold of any adjustment, on seeded histories with spikes, gaps and clock changes. */
#include "series/adjustment.h"
#include "check.h"

#include <math.h>

#include "base/random.h"
#include "series/dates.h"
#include "series/standard.h"

#define CASES 3000
#define HORIZON 70

static const double levels[] = {0.1, 0.5, 0.9};

static void
add_occasion(const ForecastCase *item, double *values, Random *random)
{
	static const Turn turns[] = {EACH_MONTH, EACH_QUARTER, EACH_YEAR};
	Occasion found[MOST_OCCASIONS_OF_A_DAY];
	Turn turn = turns[random_below(random, COUNT_OF(turns))];
	int count = occasions_of_day(turn, day_of_step(item, (int) random_below(random, 400)), found);
	const Occasion *occasion = &found[random_below(random, count)];
	double factor = 3 * (double) random_below(random, 3);

	for (int64_t at = turn_of_step(item, turn, 0); at <= turn_of_step(item, turn, item->length);
		 at++)
	{
		int step = step_of_day(item, occasion_day(occasion, at));

		if (step >= 0 && step < item->length)
			values[step] *= factor;
	}
}

static ForecastCase
random_case(Random *random, Arena *arena)
{
	ForecastCase item = {
		.length = 3 + (int) random_below(random, 1200), .horizon = HORIZON, .periods = {7}};
	double *values = NEW(arena, double, item.length);
	double noise = (double) random_below(random, 3) * 1e-3,
		   gaps = (double) random_below(random, 3) / 4;
	int64_t kind = random_below(random, 4);

	item.dates = (Dates){kind < 2 ? 1 + random_below(random, 127) : 0, kind == 2,
						 random_below(random, 200000) - 100000};
	for (int t = 0; t < item.length; t++)
		values[t] = t > 0 && t < item.length - 1 && random_uniform(random) < gaps
						? NAN
						: 0.02 + noise * random_normal(random);
	values[0] = 0.03;
	for (int i = 0; i < 2 && item.dates.weekdays; i++)
		add_occasion(&item, values, random);
	if (kind == 3)
	{
		ClockChange *change = NEW(arena, ClockChange, 1);

		*change = (ClockChange){HORIZON - (int) random_below(random, item.length + HORIZON - 2),
								(int) random_below(random, 121) - 60};
		item.clock_changes = change;
		item.clock_change_count = 1;
	}
	item.values = values;
	return item;
}

static bool
is_sound(const ForecastCase *rest)
{
	bool sound = !isnan(rest->values[0]) && !isnan(rest->values[rest->length - 1]) &&
				 history_varies(rest->values, rest->length);

	for (int t = 0; t < rest->length; t++)
		sound &= !isinf(rest->values[t]);
	return sound;
}

/* As if the model gave a fixed band around 0.02, with the history's sign. */
static const double *
restored(ForecastCase item, int sign, Adjustment *adjustment, Arena *arena)
{
	double *values = NEW(arena, double, item.length);

	for (int t = 0; t < item.length; t++)
		values[t] = sign * item.values[t];
	item.values = values;
	item.quantiles = NEW(arena, double, (size_t) 3 * item.horizon);
	*adjustment = adjust_case(&item, arena);
	adjustment->rest.quantiles = NEW(arena, double, (size_t) 3 * adjustment->rest.horizon);
	for (int i = 0; i < 3 * adjustment->rest.horizon; i++)
		adjustment->rest.quantiles[i] = sign * 0.02 + (i % 3 - 1) * 1e-3;
	undo_adjustment(adjustment, levels, 3, &item);
	return item.quantiles;
}

int
main(void)
{
	Arena *arena = arena_create(NO_LIMIT);
	Random random = {1};
	int unsound = 0, crossed = 0, lopsided = 0, by_horizon = 0, with_occasions = 0, moved = 0;

	for (int i = 0; i < CASES; i++, arena_release(arena, (ArenaMark){0}))
	{
		ForecastCase item = random_case(&random, arena);
		Adjustment adjustment, other;

		if (!history_varies(item.values, item.length))
			continue;

		const double *whole = restored(item, 1, &adjustment, arena);
		const double *negated = restored(item, -1, &other, arena);

		item.horizon = HORIZON / 2;

		const double *shorter = restored(item, 1, &other, arena);

		unsound += !is_sound(&adjustment.rest);
		with_occasions += adjustment.occasions != NULL;
		moved += adjustment.places != NULL;
		for (int at = 0; at < 3 * HORIZON; at += 3)
		{
			crossed += !(whole[at] <= whole[at + 1] && whole[at + 1] <= whole[at + 2]);
			lopsided += !(fabs(whole[at] + negated[at + 2]) < 1e-9);
			by_horizon += at < 3 * item.horizon && shorter[at] != whole[at];
		}
	}
	check(with_occasions > CASES / 5 && moved > CASES / 5,
		  "%d cases had occasions, and %d a clock change", with_occasions, moved);
	check(unsound == 0, "%d histories are left that a model cannot take", unsound);
	check(crossed == 0, "%d bands are out of order", crossed);
	check(lopsided == 0, "%d steps of a negated series are not the negation", lopsided);
	check(by_horizon == 0, "%d steps depend on the horizon", by_horizon);
	arena_destroy(arena);
	return checks_done();
}
