/*
 * AdamW over any Forecaster that has a loss. The same start and the same batches give the same
 * weights, bit for bit, whatever the number of threads.
 */
#ifndef TRAIN_TRAINER_H
#define TRAIN_TRAINER_H

#include "model/forecaster.h"
#include "model/weights.h"

/* The share of a run over which the learning rate rises to its peak. */
#define WARM_UP 0.05

typedef struct Trainer Trainer;

typedef struct TrainerOptions
{
	int threads;
	size_t memory;		 /* what a step's activations are sized to fit; 0 means no limit */
	bool exact;			 /* float32 products; otherwise integers, which are faster */
	double weight_decay; /* on matrices only */
	double clip;		 /* the most that the gradient's norm may be; 0 means no limit */

	/*
	 * Whether trainer_model and trainer_keep take an average over about the last tenth of the
	 * steps. It lacks the noise of a high learning rate, which would hide a run's progress.
	 */
	bool averaged;
} TrainerOptions;

/* The model that `config` (a config.json) describes, with random weights. */
Trainer *trainer_fresh(Bytes config, uint64_t seed, const TrainerOptions *options, Arena *arena);

/* A copy of a model. If it came from trainer_state, the optimiser goes on where it stopped. */
Trainer *trainer_from(Source *source, const TrainerOptions *options, Arena *arena);

typedef struct TrainerNeeds
{
	size_t parameters;
	size_t fixed_bytes; /* for the weights, their gradients and the optimiser */
	size_t case_bytes;	/* the least that options.memory may be */
} TrainerNeeds;

/* What training this model takes, averaged, on cases up to this size. */
TrainerNeeds trainer_needs(Bytes config, int length, int horizon, Arena *scratch);

/* The model over the current weights, and a run in the trainer's arithmetic: for forecast_cases. */
const Forecaster *trainer_model(const Trainer *trainer);
Run trainer_run(const Trainer *trainer);

/* One parameter's values, to read or to set between steps. Fails if there is no such tensor. */
float *trainer_parameter(Trainer *trainer, const char *name, size_t *count);

/* The share of the peak learning rate when `progress` of the run, from 0 to 1, is done. */
double warm_up_and_decay(double progress);

/*
 * One step on the mean loss of the cases, which it returns. Cases are raw, as forecast_cases takes
 * them, with actuals; those with a constant history are left out. If the loss or its gradient is
 * not finite, or no case is left, it changes nothing and returns NaN.
 */
double trainer_step(Trainer *trainer, const ForecastCase *cases, int count, double learning_rate);

/* A step that is under way at this time, by seconds_now(), is given up and returns NaN. */
void trainer_set_deadline(Trainer *trainer, double deadline);
double seconds_now(void);

/* The mean loss of such cases, without a step. */
double trainer_evaluate(Trainer *trainer, const ForecastCase *cases, int count);

/* Steps taken, counting those before a resumption. */
int64_t trainer_steps(const Trainer *trainer);

/* Sets a copy of the current weights aside, and goes back to that copy. */
void trainer_keep(Trainer *trainer);
void trainer_restore(Trainer *trainer);

/* Views of the current weights, in float32, with config.json; the state adds the optimiser's. */
Source *trainer_weights(Trainer *trainer, Arena *arena);
Source *trainer_state(Trainer *trainer, Arena *arena);

#endif
