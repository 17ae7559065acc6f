/* The encoder-only design of Chronos-2, which Chronos-3 builds on. */
#ifndef MODEL_CHRONOS2_H
#define MODEL_CHRONOS2_H

#include "model/chronos.h"

typedef struct Chronos2 Chronos2;

struct Chronos2
{
	Chronos chronos;
	float time_scale;

	/* Rows before each track's patches, and how to write them. */
	int prefix_rows;
	void (*write_prefix)(const Chronos2 *self, const Track *track, int length, Scaling scaling,
						 Rows prefix, Run *run);

	/* [levels] if the outputs are steps away from the median, in these units; else NULL. */
	const double *gap_units;
};

/* Reads the settings, and gives the encoder's shape and names, for Chronos-3 to add to. */
void chronos2_begin(Chronos2 *model, const json_t *config, Weights *weights, StackNames *names);

/* Reads the tensors. */
void chronos2_finish(Chronos2 *model, Model *described, Weights *weights, const StackNames *names);

#endif
