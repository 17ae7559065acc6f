/* A whole training run on a user's series: the schedule, the hold-out and when to stop. */
#ifndef TRAIN_FIT_H
#define TRAIN_FIT_H

#include "train/examples.h"
#include "train/recipe.h"

typedef enum Ending
{
	ENDING_NONE,
	ENDING_STEPS,
	ENDING_TIME,
	ENDING_PLATEAU,
} Ending;

/* Errors are mean absolute errors on the held-out part. Whatever is not yet known is NaN. */
typedef struct FitState
{
	int64_t steps;
	double progress; /* from 0 to 1 */
	double seconds_left;
	double cases_per_second; /* in the steps, without the judging between them */
	double train_loss;		 /* over the latest steps */
	double valid_loss;		 /* known at the end */
	double valid_mae;		 /* of the best weights so far */
	double base_mae;
	double naive_mae;
	int64_t best_step; /* 0 while the starting weights are the best */
	Ending ending;
} FitState;

typedef struct FitOptions
{
	const Recipe *recipe;
	double seconds; /* that the run may take */
	uint64_t seed;

	/* Called after each step, on the caller's thread. */
	void (*report)(const FitState *state, void *argument);
	void *argument;
} FitOptions;

/*
 * Leaves the trainer with the weights that did best on the held-out part. With max_steps, they do
 * not depend on the clock unless time runs out. A loss that is not finite fails.
 */
FitState fit(Trainer *trainer, const Examples *examples, const FitOptions *options);

#endif
