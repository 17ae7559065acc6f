/* What a covariate or an occasion does to one step of a forecast. */
#ifndef SERIES_EFFECT_H
#define SERIES_EFFECT_H

#include <stdbool.h>

/* A value is (1 + gain) * the ordinary one + shift, give or take `doubt` more. */
typedef struct Effect
{
	double gain;
	double shift;
	double doubt; /* a mean size */
} Effect;

static inline bool
is_ordinary(Effect effect)
{
	return effect.gain == 0 && effect.shift == 0;
}

#endif
