#include "train/signals.h"

#define WEEK 7

static double
shock(Canvas *canvas, int t)
{
	double luck = random_uniform(canvas->random);
	double size = luck > canvas->tails ? 1 : luck > canvas->tails / 10 ? 2.2 : 4.5;

	return size * canvas->volatility[t] * bell(canvas);
}

void
draw_volatility(Canvas *canvas, double size)
{
	double memory = 1 - log_between(canvas, 0.008, 0.15), renewal = sqrt(1 - memory * memory);
	double spell = bell(canvas), era = bell(canvas), lasting = between(canvas, 0, 1);

	canvas->tails = log_between(canvas, 0.005, 0.2);
	canvas->volatility = NEW(canvas->arena, double, canvas->length);
	for (int t = 0; t < canvas->length; t++)
	{
		spell = memory * spell + renewal * bell(canvas);
		era = 0.998 * era + 0.063 * bell(canvas);

		double power = size * (0.85 * spell + lasting * era);

		canvas->volatility[t] = power / 2 + sqrt(1 + power * power / 4);
	}
}

void
add_wander(Canvas *canvas, const Wander *wander)
{
	double level = 0, line = 0, drift = wander->drift, keep = wander->persistence;
	double slope = wander->bend * bell(canvas) / sqrt(1 - keep * keep);

	for (int t = 0; t < canvas->length; t++)
	{
		slope = keep * slope + wander->bend * bell(canvas);
		level = wander->memory * level + slope + wander->size * shock(canvas, t);
		if (wander->jumps > 0 && chance(canvas, wander->jumps))
			level += wander->jump_size * bell(canvas);
		if (wander->breaks > 0 && chance(canvas, wander->breaks))
			drift = wander->drift * (0.7 + 0.9 * bell(canvas));
		line += drift;
		canvas->values[t] += level + line;
	}
}

void
add_noise(Canvas *canvas, double size, double memory, double inertia)
{
	double rough = bell(canvas), smooth = rough, renewal = sqrt(1 - memory * memory);

	for (int t = 0; t < canvas->length; t++)
	{
		rough = memory * rough + renewal * shock(canvas, t);
		smooth = inertia * smooth + (1 - inertia) * rough;
		canvas->values[t] += size * smooth;
	}
}

/* White noise through two equal filters, with a deviation of about 1. */
typedef struct Swell
{
	double keep;
	double push;
	double inner;
	double outer;
} Swell;

static Swell
swell_start(Canvas *canvas, double steps)
{
	double keep = exp(-1 / steps), inner = 1.4 * bell(canvas);

	return (Swell){keep, 1.4 * sqrt(1 - keep * keep), inner, inner / 2 + 0.7 * bell(canvas)};
}

static double
swell_next(Canvas *canvas, Swell *swell)
{
	swell->inner = swell->keep * swell->inner + swell->push * bell(canvas);
	return swell->outer = swell->keep * swell->outer + (1 - swell->keep) * swell->inner;
}

void
add_swell(Canvas *canvas, double size, double steps)
{
	Swell swell = swell_start(canvas, steps);

	for (int t = 0; t < canvas->length; t++)
		canvas->values[t] += size * swell_next(canvas, &swell);
}

static void
add_harmonic(Canvas *canvas, double *shape, int period, int harmonic, double size)
{
	double angle = 2 * M_PI * harmonic / period, turn_cos = cos(angle), turn_sin = sin(angle);
	double x = size * bell(canvas), y = size * bell(canvas);

	for (int phase = 0; phase < period; phase++)
	{
		double turned = x * turn_cos - y * turn_sin;

		y = x * turn_sin + y * turn_cos;
		shape[phase] += x = turned;
	}
}

/* One cycle with mean 0 and deviation 1. */
static double *
draw_shape(Canvas *canvas, int period)
{
	double *shape = NEW_ZEROED(canvas->arena, double, period);
	double decay = period <= 12 ? between(canvas, 0, 2.2) : between(canvas, 0.7, 2.6);
	double plateau = period > 12 && chance(canvas, 0.25) ? log_between(canvas, 0.5, 4) : 0;
	double sum = 0, squares = 1e-12;

	for (int harmonic = 1; harmonic <= LESSER(period / 2, 14); harmonic++)
		add_harmonic(canvas, shape, period, harmonic, pow(harmonic, -decay));
	for (int phase = 0; plateau > 0 && phase < period; phase++)
		shape[phase] /= 1 + plateau * fabs(shape[phase]);
	for (int peaks = chance(canvas, 0.25) ? 1 + period / 60 : 0; peaks > 0; peaks--)
		shape[random_below(canvas->random, period)] += 3 * bell(canvas) / (1 + plateau);
	for (int phase = 0; phase < period; phase++)
	{
		sum += shape[phase];
		squares += shape[phase] * shape[phase];
	}
	for (int phase = 0; phase < period; phase++)
		shape[phase] =
			(shape[phase] - sum / period) / sqrt((squares - sum * sum / period) / period);
	return shape;
}

void
add_fixed_season(Canvas *canvas, double size, int period)
{
	const double *shape = draw_shape(canvas, period);

	for (int t = 0; t < canvas->length; t++)
		canvas->values[t] += size * shape[t % period];
}

/* [days, period]: each day's own shape and level. The last two of seven are a weekend. */
static double *
draw_week(Canvas *canvas, int days)
{
	int period = canvas->period;
	double *week = NEW(canvas->arena, double, (size_t) days *period);
	const double *usual = draw_shape(canvas, period), *rest = draw_shape(canvas, period);
	double rest_gain = between(canvas, 0.25, 1.2), rest_level = 0.6 * bell(canvas) - 0.35;
	double rest_share = log_between(canvas, 0.08, 0.8), variety = log_between(canvas, 0.02, 0.2);

	for (int day = 0; day < days; day++)
	{
		const double *own = days > 1 ? draw_shape(canvas, period) : usual;
		double off = day >= 5 ? between(canvas, 0.7, 1.3) : 0, level = variety * bell(canvas);

		for (int phase = 0; phase < period; phase++)
			week[day * period + phase] = usual[phase] * (1 + off * (rest_gain - 1)) +
										 variety * own[phase] + level +
										 off * (rest_level + rest_share * rest[phase]);
	}
	return week;
}

/* Makes the noise larger where the season is high. */
static void
tie_volatility(Canvas *canvas, const double *shape, int cycle, int start)
{
	double strength = between(canvas, 0.1, 0.8);

	for (int t = 0; t < canvas->length; t++)
	{
		double height = shape[(t + start) % cycle];

		canvas->volatility[t] *= 1 + strength * height / (1 + 0.7 * fabs(height));
	}
}

void
add_season(Canvas *canvas, double size, double unsteadiness)
{
	int period = canvas->period, weekdays = canvas->longer / period;
	int days =
		canvas->longer % period == 0 && weekdays > 1 && weekdays <= WEEK && chance(canvas, 0.7)
			? weekdays
			: 1;
	const double *week = draw_week(canvas, days);
	int start = (int) random_below(canvas->random, (int64_t) days * period), day = 0;
	double *drifted = NEW_ZEROED(canvas->arena, double, period);
	double drift = chance(canvas, 0.7) ? unsteadiness * log_between(canvas, 0.01, 0.3) : 0;
	double keep = between(canvas, 0.5, 1), holidays = chance(canvas, 0.5) ? 0.025 : 0;
	double breath = unsteadiness * log_between(canvas, 0.015, 0.35);
	Swell gain = swell_start(canvas, period * log_between(canvas, 0.7, 12));
	Swell change = swell_start(canvas, period * log_between(canvas, 0.015, 0.15));

	if (period > 12 && chance(canvas, 0.5))
		tie_volatility(canvas, week, days * period, start);
	for (int t = 0, phase = start % period; t < canvas->length; t++, phase++)
	{
		phase = phase == period ? 0 : phase;
		if (t == 0 || phase == 0)
			day = days == WEEK && chance(canvas, holidays) ? WEEK - 1 : (t + start) / period % days;
		drifted[phase] = keep * drifted[phase] + drift * swell_next(canvas, &change);

		double swing = 1 + breath / 2 * swell_next(canvas, &gain);

		canvas->values[t] += size * (swing * swing * week[day * period + phase] + drifted[phase]);
	}
}

void
add_seasonal_walk(Canvas *canvas, double size)
{
	int period = canvas->period;
	double *level = NEW_ZEROED(canvas->arena, double, period);
	double *slope = NEW_ZEROED(canvas->arena, double, period);
	double memory = 1 - log_between(canvas, 0.6 / period, 1), renewal = sqrt(1 - memory * memory);
	double keep = chance(canvas, 0.5) ? 1 : between(canvas, 0.6, 1), change = 0;
	double momentum = chance(canvas, 0.5) ? 0 : between(canvas, 0, 0.9);

	for (int t = 0; t < canvas->length; t++)
	{
		int phase = t % period;

		change = memory * change + renewal * shock(canvas, t);
		slope[phase] = momentum * slope[phase] + (1 - momentum / 2) * size * change;
		canvas->values[t] += level[phase] = keep * level[phase] + slope[phase];
	}
}

void
add_spikes(Canvas *canvas, double size)
{
	double rate = log_between(canvas, 0.002, 0.04), upward = chance(canvas, 0.75) ? 1.2 : 0;
	double keep = chance(canvas, 0.5) ? 0 : between(canvas, 0.2, 0.85), spike = 0;

	upward = chance(canvas, 0.15) ? -upward : upward;
	for (int t = 0; t < canvas->length; t++)
	{
		spike = fabs(spike) > 1e-9 ? keep * spike : 0;
		if (chance(canvas, rate * canvas->volatility[t]))
			spike += size * (bell(canvas) + upward) * exp(0.6 * bell(canvas));
		canvas->values[t] += spike;
	}
}
