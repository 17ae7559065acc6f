/* What the Chronos families share: series as patches, and horizons past the model's own. */
#ifndef MODEL_CHRONOS_H
#define MODEL_CHRONOS_H

#include "model/forecaster.h"
#include "model/model.h"

/* A series, or one of its covariates. NaN is missing. */
typedef struct Track
{
	const double *past;	  /* [length] */
	const double *future; /* [steps], or NULL if it is not known */
	int exponent;		  /* the values have been divided by 2 to this power */
} Track;

/* A series and its covariates, which are forecast together. The series is first. */
typedef struct Bundle
{
	const Track *tracks;
	int track_count;
	int length;
	int steps;
	int wanted;		   /* how many of the tracks to give quantiles for */
	double *quantiles; /* [wanted, steps, levels] */
} Bundle;

/* output(activation(hidden(x))) + residual(x) */
typedef struct PatchBlock
{
	Linear hidden;
	Linear output;
	Linear residual;
	Activation activation;
} PatchBlock;

typedef struct Chronos Chronos;

struct Chronos
{
	Forecaster forecaster;
	int patch;
	int horizon; /* of one pass */
	bool uses_asinh;
	Rows tokens; /* learned: the decoder's start, then the register that follows the history */
	int register_rows; /* 0 or 1 */
	PatchBlock input;
	PatchBlock output;
	Stack encoder;

	/* One pass over bundles of at most `horizon` steps. */
	void (*pass)(const Chronos *self, const Bundle *bundles, int count, Run *run);

	/* Whether long horizons weigh their samples by probability, or count them equally. */
	bool weighs_samples;
};

typedef struct Scaling
{
	double centre;
	double spread;
} Scaling;

/* The mean and standard deviation of the values that are present. */
Scaling scaling_of(const double *values, int count);

/*
 * Writes the scaled values of the patch that starts at index `first`, which may be negative, and
 * then a flag for each that is present. Returns whether any is.
 */
bool write_patch(const Chronos *model, const double *values, int count, int first, Scaling scaling,
				 float *out);

double unscale(const Chronos *model, Scaling scaling, double output);

/* Reads what all families have in "chronos_config", and returns that object. */
const json_t *chronos_read_settings(Chronos *model, const json_t *config, Weights *weights);

PatchBlock read_patch_block(Weights *weights, const char *name, const StackShape *shape, int inputs,
							int outputs);
Rows run_patch_block(Run *run, const PatchBlock *block, Rows x);

/* Forecasts bundles of any number of steps; only their series need be wanted. */
void chronos_forecast(const Chronos *model, const Bundle *bundles, int count, Run *run);

/* A case's tracks, with categories replaced by the series' mean in each. */
Bundle bundle_of(const ForecastCase *item, Arena *arena);

/* As Forecaster's. */
void chronos_estimate(const Forecaster *self, const ForecastCase *item, size_t *cost,
					  size_t *bytes);
void chronos_predict(const Forecaster *self, const ForecastCase *cases, int count, Run *run);

extern const Family chronos_bolt_family, chronos2_family, chronos3_family;

#endif
