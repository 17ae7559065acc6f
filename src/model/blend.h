/* From the built-in network's outputs to quantiles, and from actuals back to the outputs. */
#ifndef MODEL_BLEND_H
#define MODEL_BLEND_H

#include "series/briefing.h"

#define BLEND_LEVELS 15
#define BLEND_MEDIAN (BLEND_LEVELS / 2)

extern const double blend_levels[BLEND_LEVELS];

/* One row of the network's output. All zeros give the guides' own blend, with a plain band. */
typedef struct BlendControls
{
	float logits[GUIDES];
	float penalty_rates[PENALTIES];
	float trend_gains[TRENDS];
	float shift;
	float log_width;
	float log_gaps[BLEND_LEVELS - 1];
} BlendControls;

#define BLEND_OUTPUTS ((int) (sizeof(BlendControls) / sizeof(float)))

/* Writes [count, BLEND_LEVELS] quantiles in the series' own units, ascending. */
void blend_quantiles(const Standard *standard, const StepBrief *steps,
					 const BlendControls *controls, int count, double *quantiles);

/* The sum of the steps' pinball losses, each in units of its scale. `gradients` may be NULL. */
double blend_loss(const Standard *standard, const StepBrief *steps, const BlendControls *controls,
				  int count, const double *actuals, BlendControls *gradients);

#endif
