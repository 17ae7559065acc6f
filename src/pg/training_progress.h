/* The row that transformer.training_progress shows other connections while this one trains. */
#ifndef PG_TRAINING_PROGRESS_H
#define PG_TRAINING_PROGRESS_H

#include "train/fit.h"

typedef struct TrainingProgress TrainingProgress;

/* The row goes when the current memory context does. */
TrainingProgress *begin_training_progress(const char *name, const char *base);

/* `state` is NULL before the first step. */
void publish_training_progress(TrainingProgress *progress, const char *phase,
							   const FitState *state);

#endif
