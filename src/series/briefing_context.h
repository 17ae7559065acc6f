/* What the parts of a briefing share. */
#ifndef SERIES_BRIEFING_CONTEXT_H
#define SERIES_BRIEFING_CONTEXT_H

#include <math.h>
#include <string.h>

#include "series/briefing.h"
#include "series/sums.h"

/* In deviations of the history: errors below this are rounding. */
#define LEAST_ERROR 2e-6f

typedef struct Context
{
	const Standard *standard;
	const Guides *guides;
	EachGuide weights[SPANS];
	float span_errors[SPANS]; /* of the guides, so weighted */

	/* The scale of step h, from 1, is first_scale * h^growth, and grows more slowly when far. */
	float first_scale;
	float growth;
	float least_scale;
	float typical_scale;

	const float *adjusted; /* [length]: the values less their seasons */
	float level;		   /* the latest of those */
} Context;

/* About x when small, and never past 4. */
static inline float
squash(float x)
{
	return x / (1 + 0.25f * fabsf(x));
}

/* log(x) to about the precision of a float, for a positive normal x. It can be vectorised. */
static inline float
logarithm(float x)
{
	int32_t bits;

	memcpy(&bits, &x, sizeof bits);

	int32_t exponent = (bits - 0x3f3504f3) >> 23; /* leaves x between sqrt(1/2) and sqrt(2) */

	bits -= exponent * (1 << 23);
	memcpy(&x, &bits, sizeof x);

	float s = (x - 1) / (x + 1), square = s * s;

	return (float) exponent * (float) M_LN2 +
		   s * (2 + square * (2.0f / 3 + square * (0.4f + square * 0.295f)));
}

static inline float
log_ratio(float above, float below)
{
	return clamp_float(logarithm((above + LEAST_ERROR) / (below + LEAST_ERROR)), -5, 5);
}

static inline float
weighted(const float *weights, const float *errors)
{
	return sum_of_products(weights, errors, PADDED(GUIDES));
}

/* Appends to an array of inputs. */
static inline void
put(float **cursor, float value)
{
	*(*cursor)++ = value;
}

/* Small differences in error matter most, so they are stretched. */
static inline void
put_penalties(float **cursor, const float *penalties)
{
	for (int guide = 0; guide < GUIDES; guide++)
		put(cursor, 3 * penalties[guide] / (0.7f + penalties[guide]) - 0.8f);
}

/* The summary and the patches. */
void describe_history(const Context *context, Briefing *briefing, Arena *arena);

/* The spans and the steps. */
void describe_future(const Context *context, const ForecastCase *item, Briefing *briefing);

#endif
