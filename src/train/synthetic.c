#include "train/synthetic.h"

#include "train/signals.h"

/* Of a long horizon, about this many steps have actuals, which keeps its cost down. */
#define SCORED_STEPS 24

typedef struct Calendar
{
	double weight;
	double periods[MAX_PERIODS]; /* a negative one is drawn at random, and not told */
	int shortest;
	int longest;
	int horizon;
	double trending; /* the share of series with a trend */
	double traded;	 /* and of those that are prices on a market */
} Calendar;

static const Calendar calendars[] = {
	{8, {0, 0}, 8, 70, 8, 0.88, 0.08},				/* years */
	{3, {0, 0}, 30, 1500, 48, 0.15, 0.3},			/* plain counters */
	{10, {4, 0}, 12, 160, 10, 0.7, 0.1},			/* quarters */
	{21, {12, 0}, 18, 400, 24, 0.55, 0.1},			/* months */
	{1, {12, 0}, 200, 900, 24, 0.55, 0.5},			/* many years of months */
	{6, {52.18, 0}, 30, 800, 24, 0.35, 0.15},		/* weeks */
	{11, {7, 365.25}, 21, 2400, 36, 0.25, 0.1},		/* days */
	{8, {5, 260.9}, 20, 3000, 24, 0.1, 0.8},		/* weekdays */
	{3, {5, 260.9}, 800, 4096, 24, 0.03, 0.95},		/* many years of a market */
	{14, {24, 168}, 400, 2400, 48, 0.08, 0.03},		/* hours */
	{5, {24, 168}, 40, 500, 48, 0.08, 0.08},		/* a few days of hours */
	{3.5, {48, 336}, 300, 4096, 48, 0.05, 0.05},	/* half hours */
	{1.2, {96, 672}, 200, 4096, 96, 0.05, 0.08},	/* quarter hours */
	{0.8, {288, 2016}, 300, 4096, 144, 0.05, 0.15}, /* five minutes */
	{0.8, {60, 1440}, 60, 4096, 72, 0.05, 0.25},	/* minutes */
	{0.4, {1440, 10080}, 200, 4096, 176, 0.05, 0.25},
	{0.7, {13, 65}, 60, 1500, 36, 0.1, 0.5}, /* a session of half hours */
	{0.5, {78, 390}, 100, 2000, 72, 0.1, 0.5},
	{5, {-1, 0}, 24, 900, 36, 0.2, 0},
};

static const Calendar *
draw_calendar(Random *random)
{
	const Calendar *calendar = calendars;
	double total = 0;

	for (int i = 0; i < COUNT_OF(calendars); i++)
		total += calendars[i].weight;
	for (double left = total * random_uniform(random); left > calendar->weight; calendar++)
		left -= calendar->weight;
	return calendar;
}

static void
draw_market(Canvas *canvas, const Calendar *calendar)
{
	bool slow = canvas->period == 1 || canvas->period == 4 || canvas->period == 12;
	Wander wander = {.size = 1, .memory = 1};

	draw_volatility(canvas, chance(canvas, 0.15) ? 0.05 : between(canvas, 0.2, 0.55));
	wander.drift = slow ? 0.1 + 0.12 * bell(canvas) : 0.012 + 0.02 * bell(canvas);
	if (chance(canvas, calendar->trending))
	{
		wander.bend = log_between(canvas, 0.02, 0.5);
		wander.persistence = 1 - wander.bend * between(canvas, 1, 2);
	}
	add_wander(canvas, &wander);
}

static void
draw_level(Canvas *canvas, const Calendar *calendar, double noise)
{
	bool fast = canvas->period >= 24 && canvas->period != 52;
	double size = log_between(canvas, 0.01, fast ? 0.3 : 3);
	double pace = GREATER(size, 0.3 * noise) / pow(canvas->period, 0.4);
	Wander wander = {.size = size, .persistence = 1 - log_between(canvas, 0.01, 0.5)};

	wander.memory = chance(canvas, fast ? 0.4 : 0.65) ? 1 : 1 - log_between(canvas, 0.003, 0.1);
	if (chance(canvas, calendar->trending))
		wander.drift = (0.8 * bell(canvas) + 0.5) * pace * log_between(canvas, 0.05, 1.5);
	if (chance(canvas, calendar->trending))
		wander.bend = pace * log_between(canvas, 0.01, 0.5);
	if (chance(canvas, 0.25))
		wander.jumps = log_between(canvas, 0.001, 0.02) / (fast ? 4 : 1);
	wander.breaks = chance(canvas, 0.2) ? 1.5 / canvas->length : 0;
	wander.jump_size = 4 * GREATER(size, noise);
	add_wander(canvas, &wander);
	if (chance(canvas, fast ? 0.4 : 0.15))
		add_swell(canvas, GREATER(size, noise) * log_between(canvas, 0.3, 5),
				  canvas->period * log_between(canvas, 0.3, 6) + 2);
}

/* Demand, sales, traffic, prices of power: a level, seasons, noise and accidents. */
static void
draw_activity(Canvas *canvas, const Calendar *calendar)
{
	int period = canvas->period;
	bool fast = period >= 24 && period != 52;
	double noise = chance(canvas, period == 1 ? 0.35 : 0.08) ? 0.05 : 1;
	double memory = chance(canvas, fast ? 0.15 : 0.45)
						? 0
						: 1 - log_between(canvas, fast ? 0.6 / period : 0.1, 1);

	draw_volatility(canvas, chance(canvas, 0.35) ? 0 : log_between(canvas, 0.1, 0.7));
	draw_level(canvas, calendar, noise);

	double unit = GREATER(noise, fabs(canvas->values[2] - canvas->values[0]) / 1.5);

	if (period > 1 && chance(canvas, fast ? 0.92 : 0.72))
		add_season(canvas, unit * log_between(canvas, fast ? 0.5 : 0.3, fast ? 20 : 10),
				   fast ? 1 : 0.6);
	if (period > 1 && chance(canvas, fast ? 0.15 : 0.05))
		add_seasonal_walk(canvas, unit * log_between(canvas, 0.2, 2));
	if (canvas->longer > 7 * period && chance(canvas, 0.55))
		add_fixed_season(canvas, unit * log_between(canvas, 0.3, 5), canvas->longer);
	if (chance(canvas, 0.03))
		add_fixed_season(canvas, unit * log_between(canvas, 1, 10),
						 (int) log_between(canvas, 3, 60));
	add_noise(canvas, noise, memory, fast && chance(canvas, 0.5) ? between(canvas, 0, 0.7) : 0);
	if (memory > 0.5 && chance(canvas, 0.4))
		add_noise(canvas, noise * log_between(canvas, 0.1, 1), 0, 0);
	if (chance(canvas, fast ? 0.35 : 0.2))
		add_spikes(canvas, unit * log_between(canvas, 1.5, 6));
}

/* Tides, temperatures and machines: a strong cycle on a smooth level, with little noise. */
static void
draw_steady(Canvas *canvas)
{
	double period = canvas->period, turn = log_between(canvas, 1.5, 25);

	draw_volatility(canvas, between(canvas, 0, 0.4));
	add_season(canvas, 1, log_between(canvas, 0.03, 0.5));
	add_swell(canvas, turn * log_between(canvas, 0.01, 0.15), period * turn);
	if (chance(canvas, 0.5))
		add_seasonal_walk(canvas, log_between(canvas, 0.003, 0.06));
	add_noise(canvas, log_between(canvas, 0.002, 0.06),
			  chance(canvas, 0.5) * between(canvas, 0, 0.9), 0);
}

/* Wind, rivers and queues: long, smooth excursions from a level, with hardly a season. */
static void
draw_weather(Canvas *canvas)
{
	double memory = 1 - log_between(canvas, 0.01, 0.15);

	draw_volatility(canvas, between(canvas, 0, 0.6));
	add_noise(canvas, 1, memory, between(canvas, 0, memory));
	add_swell(canvas, log_between(canvas, 0.05, 1), log_between(canvas, 50, 1000));
	if (canvas->period > 1 && chance(canvas, 0.6))
		add_season(canvas, log_between(canvas, 0.05, 1), 1.5);
	if (chance(canvas, 0.5))
		add_noise(canvas, log_between(canvas, 0.02, 0.3), 0, 0);
}

static void
add_wave(Canvas *canvas)
{
	double period = chance(canvas, 0.5) && canvas->period > 2
						? canvas->period
						: log_between(canvas, 3, GREATER(canvas->length / 3, 6));
	double size = log_between(canvas, 0.2, 2), start = between(canvas, 0, 1);
	int64_t form = random_below(canvas->random, 6);

	period = form >= 4 || chance(canvas, 0.5) ? round(period) : period;
	for (int t = 0; t < canvas->length; t++)
	{
		double turn = fmod(t / period + start, 1);

		canvas->values[t] += size * (form < 4	 ? sin(2 * M_PI * turn)
									 : form == 4 ? 3 * turn
												 : 2 * (turn < 0.5));
	}
}

/* What people type to try a forecaster out: lines, curves and waves, often without noise. */
static void
draw_formula(Canvas *canvas)
{
	double slope = chance(canvas, 0.6) ? log_between(canvas, 0.5, 20) * (bell(canvas) + 0.7) : 0;
	double middle = between(canvas, 0.2, 1), steepness = log_between(canvas, 5, 25);
	int64_t form = random_below(canvas->random, 8);

	for (int t = 0; t < canvas->length; t++)
	{
		double x = (double) t / canvas->length;

		canvas->values[t] = slope * (form == 0	 ? x * x
									 : form == 1 ? exp(3 * middle * x) / 4
									 : form == 2 ? 1 / (1 + exp(steepness * (middle - x)))
									 : form == 3 ? sqrt(x)
												 : x);
	}
	for (int waves = slope == 0 ? 1 + chance(canvas, 0.3) : chance(canvas, 0.5); waves > 0; waves--)
		add_wave(canvas);
	draw_volatility(canvas, 0);
	canvas->tails = 0;
	if (chance(canvas, 0.7))
		add_noise(canvas, log_between(canvas, 0.01, 0.7), 0, 0);
}

/* Tariffs, settings and interest rates. */
static void
draw_steps(Canvas *canvas)
{
	Wander wander = {
		.memory = 1, .jumps = log_between(canvas, 1.5 / canvas->length, 0.2), .jump_size = 1};

	draw_volatility(canvas, 0);
	add_wander(canvas, &wander);
	if (chance(canvas, 0.4))
		add_noise(canvas, log_between(canvas, 0.01, 0.3), 0, 0);
}

/* To mean 0 and deviation 1. */
static void
rescale(Canvas *canvas)
{
	double sum = 0, squares = 0;

	for (int t = 0; t < canvas->length; t++)
	{
		sum += canvas->values[t];
		squares += canvas->values[t] * canvas->values[t];
	}

	double mean = sum / canvas->length;
	double inverse = 1 / sqrt(GREATER(squares / canvas->length - mean * mean, 1e-12));

	for (int t = 0; t < canvas->length; t++)
		canvas->values[t] = (canvas->values[t] - mean) * inverse;
}

static double
draw_count(Canvas *canvas, double rate)
{
	if (rate > 20)
		return fmax(round(rate + sqrt(rate) * bell(canvas)), 0);

	double left = random_uniform(canvas->random), mass = exp(-rate);
	int count = 0;

	while (left > mass && count < 100)
	{
		left -= mass;
		mass *= rate / ++count;
	}
	return count;
}

/* Sales of single items: counts in lumps, from a launch, with stockouts and a decline. */
static void
turn_into_counts(Canvas *canvas)
{
	double rate = log_between(canvas, 0.08, chance(canvas, 0.6) ? 3 : 60);
	double swing = log_between(canvas, 0.1, 1), lumps = between(canvas, 0, 0.9);
	double decline = chance(canvas, 0.3) ? between(canvas, -1, 3) / canvas->length : 0;
	double outages = chance(canvas, 0.3) ? log_between(canvas, 0.002, 0.03) : 0;
	double recovery = log_between(canvas, 0.02, 0.3), pack = chance(canvas, 0.15) ? 3 : 0;
	int launch = chance(canvas, 0.2) ? (int) between(canvas, 0, 0.5 * canvas->length) : 0;
	bool stocked = true;

	for (int t = 0; t < canvas->length; t++)
	{
		double power = swing * LESSER(canvas->values[t], 4) +
					   lumps * bell(canvas) / (1 + rate / 8) - decline * (t - canvas->length / 2.0);
		double count = draw_count(canvas, rate * exp(power));

		stocked = stocked ? !chance(canvas, outages) : chance(canvas, recovery);
		if (count > 0 && pack > 0)
			count += draw_count(canvas, pack * count);
		canvas->values[t] = stocked && t >= launch ? count : 0;
	}
}

/* From a standard signal to what would be measured. */
static void
give_units(Canvas *canvas, bool may_saturate)
{
	double luck = random_uniform(canvas->random), *values = canvas->values;
	double growth = log_between(canvas, 0.03, 0.9), lift = log_between(canvas, 1, 30);
	double least = luck > 0.94 && may_saturate ? between(canvas, -1.2, 0.5) : -INFINITY;
	double most =
		luck > 0.925 && luck < 0.955 && may_saturate ? between(canvas, 0.6, 1.3) : INFINITY;

	lift = isfinite(least) ? -least : chance(canvas, 0.12) ? bell(canvas) : lift;
	for (int t = 0; t < canvas->length; t++)
		values[t] = luck < 0.45 ? exp(growth * LESSER(values[t], 6)) / growth
								: GREATER(LESSER(values[t], most), least) + lift;

	double grain = chance(canvas, 0.12) ? log_between(canvas, 0.005, 0.3) : 0;

	for (int t = 0; grain > 0 && t < canvas->length; t++)
		values[t] = grain * round(values[t] / grain);
}

/* Runs of NaN, or of the value before them as from a stuck sensor. The ends are spared. */
static void
add_faults(Canvas *canvas, int length, bool stuck)
{
	double run = chance(canvas, 0.5) && !stuck ? 1 : log_between(canvas, 2, 3 + length / 10.0);
	double onset = log_between(canvas, 0.01, stuck ? 0.2 : 0.5) / run;
	bool faulty = false;

	for (int t = 1; t < length - 1; t++)
	{
		faulty = faulty ? !chance(canvas, 1 / run) : chance(canvas, onset);
		if (faulty && t != length / 2)
			canvas->values[t] = stuck ? canvas->values[t - 1] : NAN;
	}
}

/* One long gap, often just over. The first three values are spared. */
static void
add_outage(Canvas *canvas, int length)
{
	int end = length - (int) log_between(canvas, 1, 1 + length / 3.0);

	for (int t = GREATER((int) (end * between(canvas, 0.1, 0.9)), 3); t < end; t++)
		canvas->values[t] = NAN;
}

/*
 * A stockout or a lockdown that is often just over, or a lasting change of scale. Spells that end
 * only in the future would teach that every fall is soon undone.
 */
static void
add_spell(Canvas *canvas, int length)
{
	bool lasting = chance(canvas, 0.2);
	int end = lasting ? canvas->length : length - (int) log_between(canvas, 1, 1 + length / 3.0);
	int past = (int) log_between(canvas, lasting ? 5 : 2, 6 + length / (lasting ? 1.5 : 5));
	double factor = lasting				  ? exp(1.5 * bell(canvas))
					: chance(canvas, 0.6) ? 0
										  : between(canvas, 0, 0.6);

	for (int t = GREATER(LESSER(end, length) - past, 3); t < end; t++)
		canvas->values[t] *= factor;
}

/* One wrong value, often a recent one. */
static void
add_slip(Canvas *canvas, int length)
{
	double *values = canvas->values, lowest = values[0], highest = values[0];
	int age = (int) log_between(canvas, 1.5, length);

	for (int t = 1; t < length; t++)
	{
		lowest = LESSER(lowest, values[t]);
		highest = GREATER(highest, values[t]);
	}
	values[length - age] +=
		(chance(canvas, 0.7) ? 1 : -1) * (highest - lowest) * log_between(canvas, 0.4, 5);
}

static void
draw_series(Canvas *canvas, const Calendar *calendar, bool traded)
{
	double luck = random_uniform(canvas->random);
	double counts = canvas->period == 7 || canvas->period == 12 ? 0.17
					: canvas->period > 4						? 0.08
																: 0.02;

	if (traded)
		draw_market(canvas, calendar);
	else if (luck < 0.04)
	{
		draw_formula(canvas);
		for (int t = 0, lift = 20 * chance(canvas, 0.7); t < canvas->length; t++)
			canvas->values[t] += lift;
		return;
	}
	else if (luck < 0.06)
		draw_steps(canvas);
	else if (chance(canvas, canvas->period >= 24 ? 0.1 : 0.03))
		draw_weather(canvas);
	else if (canvas->period > 1 && luck < (canvas->period >= 24 ? 0.22 : 0.08))
		draw_steady(canvas);
	else
		draw_activity(canvas, calendar);
	rescale(canvas);
	if (!traded && luck > 1 - counts)
		turn_into_counts(canvas);
	else
		give_units(canvas, !traded);
}

static void
draw_frame(Canvas *canvas, const Calendar *calendar, ForecastCase *item)
{
	bool told = calendar->periods[0] >= 0 && chance(canvas, 0.93);

	item->length =
		(int) (chance(canvas, 0.04) ? log_between(canvas, 3, calendar->shortest)
									: log_between(canvas, calendar->shortest, calendar->longest));
	item->horizon = calendar->horizon;
	if (chance(canvas, 0.07))
		item->horizon =
			(int) log_between(canvas, item->horizon, LESSER(1024, 30 + 3 * item->length));
	for (int i = 0; told && i < MAX_PERIODS; i++)
		item->periods[i] = calendar->periods[i];
	canvas->period = calendar->periods[0] < 0 ? (int) log_between(canvas, 2, 4 + item->length / 4.0)
											  : (int) GREATER(lround(calendar->periods[0]), 1);
	canvas->longer = (int) lround(calendar->periods[1]);
	canvas->length = item->length + item->horizon;
}

ForecastCase
synthetic_case(Random *random, Arena *arena)
{
	const Calendar *calendar = draw_calendar(random);
	Canvas canvas = {.random = random, .arena = arena};
	ForecastCase item = {0};

	draw_frame(&canvas, calendar, &item);
	canvas.values = NEW_ZEROED(arena, double, canvas.length);

	ArenaMark mark = arena_mark(arena);
	bool traded = chance(&canvas, calendar->traded);

	draw_series(&canvas, calendar, traded);
	arena_release(arena, mark);
	if (!traded && chance(&canvas, 0.03))
		add_spell(&canvas, item.length);
	if (chance(&canvas, 0.03))
		add_slip(&canvas, item.length);
	if (chance(&canvas, 0.015))
		add_faults(&canvas, canvas.length, true);
	if (chance(&canvas, 0.1))
		add_faults(&canvas, item.length, false);
	else if (chance(&canvas, 0.06))
		add_outage(&canvas, item.length);

	/* So far from zero that the model cannot tell which way is up. */
	for (int t = chance(&canvas, 0.1) ? 0 : canvas.length; t < canvas.length; t++)
		canvas.values[t] += 1e6;
	for (int step = 0; step < item.horizon; step++)
		if (step > 1 && !chance(&canvas, (double) SCORED_STEPS / item.horizon))
			canvas.values[item.length + step] = NAN;
	item.values = canvas.values;
	item.actuals = canvas.values + item.length;
	return item;
}
