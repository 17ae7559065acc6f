/* A trainer's weights, and its optimiser's averages, to and from a Source. */
#ifndef TRAIN_STATE_H
#define TRAIN_STATE_H

#include "train/adamw.h"

/* A view: it reads whatever the optimiser's blocks hold at the time. */
Source *state_source(Bytes config, const ParameterList *parameters, const AdamW *optimizer,
					 bool with_optimizer, Arena *arena);

/* The source must have been checked against the model. The optimiser's part may be absent. */
void state_read(Source *source, const ParameterList *parameters, AdamW *optimizer);

#endif
