/*
 * A step runs its batch in shards, each a forward and a backward pass. A small model's shards are
 * dealt to lanes, which run side by side on gradient blocks of their own. A large model has one
 * lane, and its threads share each operation. Shards and lanes follow from the model and the
 * batch alone, so the order of every sum is the same for any number of threads.
 */
#include "train/trainer.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/random.h"
#include "kernel/pool.h"
#include "model/model.h"
#include "train/adamw.h"
#include "train/backward.h"
#include "train/product.h"
#include "train/state.h"

#define USUAL_LANES 4
#define MAX_LANES 8
#define SMALL_MODEL ((size_t) 4 << 20)

/*
 * Work is counted in rows: multiply-adds over parameters. A lane must repay the summing of its
 * block, a small model's shard should stay in cache, and a large one's must repay reading it.
 */
#define LANE_ROWS 192
#define SMALL_SHARD_ROWS 256
#define LARGE_SHARD_ROWS 768
#define LANE_CASES 8
#define SHARD_CASES 32

#define FINAL_RATE 0.02
#define AVERAGED_SHARE 0.1

/* A matrix's output, its gradient, and its share of those of the norms and attention around it. */
#define BYTES_PER_OUTPUT 12
#define PREDICTION_MEMORY ((size_t) 256 << 20)

struct Trainer
{
	TrainerOptions options;
	Arena *arena;
	Bytes config;
	ParameterList parameters;
	const Forecaster *model;
	const Forecaster *averaged_model;
	int64_t averaged_steps;
	AdamW optimizer;
	float *gradients[MAX_LANES];
	float *kept;
	bool is_kept;
	double deadline;
};

/* One pass over a batch. */
typedef struct Pass
{
	Trainer *trainer;
	bool learning;
	const ForecastCase *cases;
	int count;
	const double *ends; /* [count]: the rows of work up to and including each case */
	int lanes;
	int lanes_at_once;
	int shards_per_lane;
	atomic_int next_lane;
	double losses[MAX_LANES];
} Pass;

static const Forecaster *
describe_trainable(Bytes config, float *block, ParameterList *list, Arena *arena)
{
	const Model *model = model_describe(weights_trainable(config, block, list, arena));

	if (!model->forecaster || !model->forecaster->loss)
		fail_with_hint(FAULT_UNSUPPORTED, "The builtin and vanilla families can be trained.",
					   "models of the %s family cannot be trained", model->family);
	return model->forecaster;
}

static int
most_lanes(const ParameterList *parameters)
{
	return parameters->elements <= SMALL_MODEL ? MAX_LANES : 1;
}

/* What the tape holds for a row of work. */
static double
row_bytes(const ParameterList *parameters)
{
	double outputs = 0;

	for (int i = 0; i < parameters->count; i++)
		if (parameters->items[i].role == PARAMETER_MATRIX)
			outputs += (double) parameters->items[i].tensor.shape[0];
	return outputs * BYTES_PER_OUTPUT;
}

static Trainer *
trainer_create(Bytes config, const TrainerOptions *options, Arena *arena)
{
	Trainer *trainer = NEW_ZEROED(arena, Trainer, 1);
	ParameterList sizes = {0};

	describe_trainable(config, NULL, &sizes, arena);

	float *values = NEW(arena, float, sizes.elements);

	trainer->options = *options;
	trainer->options.memory = options->memory > 0 ? options->memory : NO_LIMIT;
	trainer->arena = arena;
	trainer->deadline = INFINITY;
	trainer->config =
		(Bytes){arena_printf(arena, "%.*s", (int) config.size, config.data), config.size};
	trainer->model = describe_trainable(trainer->config, values, &trainer->parameters, arena);
	trainer->optimizer = adamw_create(values, &trainer->parameters, arena);
	if (options->averaged)
	{
		trainer->optimizer.average = zeroed_block(sizes.elements, arena);
		trainer->averaged_model = describe_trainable(trainer->config, trainer->optimizer.average,
													 &(ParameterList){0}, arena);
	}
	trainer->kept = NEW(arena, float, sizes.elements);
	for (int lane = 0; lane < most_lanes(&sizes); lane++)
		trainer->gradients[lane] = zeroed_block(sizes.elements, arena);
	return trainer;
}

/* As PyTorch starts a Linear and a norm. */
static void
randomize(const Parameter *parameter, float *values, Random *random)
{
	const TensorInfo *tensor = &parameter->tensor;
	size_t count = tensor_elements(tensor);
	double bound = 1 / sqrt((double) tensor->shape[tensor->rank - 1]);

	for (size_t i = 0; i < count; i++)
	{
		if (i % 65536 == 0)
			check_cancel();
		if (parameter->role == PARAMETER_MATRIX)
			values[i] = (float) (bound * (2 * random_uniform(random) - 1));
		else if (parameter->role == PARAMETER_TABLE)
			values[i] = (float) (0.02 * random_normal(random));
		else
			values[i] = parameter->role == PARAMETER_GAIN;
	}
}

Trainer *
trainer_fresh(Bytes config, uint64_t seed, const TrainerOptions *options, Arena *arena)
{
	Trainer *trainer = trainer_create(config, options, arena);
	Random random = {seed};

	for (int i = 0; i < trainer->parameters.count; i++)
	{
		const Parameter *parameter = &trainer->parameters.items[i];

		randomize(parameter, trainer->optimizer.values + parameter->offset, &random);
	}
	return trainer;
}

Trainer *
trainer_from(Source *source, const TrainerOptions *options, Arena *arena)
{
	/* This names whatever is missing or mis-shaped. */
	model_describe(weights_checking(source, arena));

	Trainer *trainer = trainer_create(source->file(source, "config.json", arena), options, arena);

	state_read(source, &trainer->parameters, &trainer->optimizer);
	return trainer;
}

TrainerNeeds
trainer_needs(Bytes config, int length, int horizon, Arena *scratch)
{
	ParameterList sizes = {0};
	const Forecaster *model = describe_trainable(config, NULL, &sizes, scratch);
	ForecastCase item = {
		.length = LESSER(length, model->context), .horizon = horizon, .actuals = &(double){0}};
	size_t cost, bytes, lanes = most_lanes(&sizes);

	model->estimate(model, &item, &cost, &bytes);
	return (TrainerNeeds){
		.parameters = sizes.elements,
		.fixed_bytes = sizes.elements * (sizeof(float) * (5 + lanes) +
										 (lanes > 1 ? lanes * PACKS_BYTES_PER_PARAMETER : 0)),
		.case_bytes =
			(size_t) ((double) cost / (double) sizes.elements * row_bytes(&sizes)) + bytes,
	};
}

Run
trainer_run(const Trainer *trainer)
{
	return (Run){.arena = trainer->arena,
				 .threads = trainer->options.threads,
				 .memory = LESSER(trainer->options.memory, PREDICTION_MEMORY),
				 .multiply = trainer->options.exact ? multiply_exactly : multiply_rounded};
}

const Forecaster *
trainer_model(const Trainer *trainer)
{
	return trainer->averaged_steps > 0 ? trainer->averaged_model : trainer->model;
}

float *
trainer_parameter(Trainer *trainer, const char *name, size_t *count)
{
	for (int i = 0; i < trainer->parameters.count; i++)
	{
		const Parameter *parameter = &trainer->parameters.items[i];

		if (strcmp(parameter->tensor.name, name) == 0)
		{
			*count = tensor_elements(&parameter->tensor);
			return trainer->optimizer.values + parameter->offset;
		}
	}
	fail(FAULT_ARGUMENT, "the model has no tensor \"%s\"", name);
}

/* A straight line down does as well as a cosine, and leaves more of the run at a useful rate. */
double
warm_up_and_decay(double progress)
{
	return fmax(FINAL_RATE, fmin(progress / WARM_UP, (1 - progress) / (1 - WARM_UP)));
}

double
seconds_now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double) time.tv_sec + 1e-9 * (double) time.tv_nsec;
}

void
trainer_set_deadline(Trainer *trainer, double deadline)
{
	trainer->deadline = deadline;
}

/*
 * Rows may overstate a case's share of the matrices, as they include a family's own arithmetic.
 * So a lane and a shard have a least number of cases as well.
 */
static void
divide_pass(Pass *pass, double rows, double largest)
{
	const Trainer *trainer = pass->trainer;
	int lane_limit = most_lanes(&trainer->parameters);

	while (pass->lanes < lane_limit && rows >= 2 * pass->lanes * LANE_ROWS &&
		   pass->count >= 2 * pass->lanes * (pass->lanes < USUAL_LANES ? LANE_CASES : SHARD_CASES))
		pass->lanes *= 2;
	rows /= pass->lanes;

	double usual = lane_limit > 1 ? fmin(rows / SMALL_SHARD_ROWS,
										 (double) pass->count / pass->lanes / SHARD_CASES)
								  : rows / LARGE_SHARD_ROWS;
	double fitting = (double) trainer->options.memory / row_bytes(&trainer->parameters);

	/* A shard may overrun its share by a case. */
	double shards = fmax(round(usual), ceil(rows / fmax(fitting - largest, 1)));

	pass->shards_per_lane = (int) fmax(1, fmin(shards, pass->count));
	pass->lanes_at_once = (int) fmax(1, fmin(LESSER(trainer->options.threads, pass->lanes),
											 fitting / (rows / pass->shards_per_lane + largest)));
}

/* Prepares the cases that are not constant, and divides them. */
static Pass
plan_pass(Trainer *trainer, const ForecastCase *raw, int count)
{
	ForecastCase *cases = NEW(trainer->arena, ForecastCase, count);
	double *ends = NEW(trainer->arena, double, count);
	Pass pass = {.trainer = trainer, .cases = cases, .ends = ends, .lanes = 1};
	double rows = 0;
	double largest = 0;

	for (int i = 0; i < count; i++)
	{
		size_t cost, bytes;

		check_cancel();
		if (!prepare_case(trainer->model, &raw[i], &cases[pass.count], trainer->arena))
			continue;
		trainer->model->estimate(trainer->model, &cases[pass.count], &cost, &bytes);

		double work = (double) (cost + 1) / (double) trainer->parameters.elements;

		rows += work;
		largest = fmax(largest, work);
		ends[pass.count++] = rows;
	}
	divide_pass(&pass, rows, largest);
	return pass;
}

/* A case belongs to the shard in which the middle of its work lies. */
static int
shard_of(const Pass *pass, int index)
{
	double middle = (pass->ends[index] + (index > 0 ? pass->ends[index - 1] : 0)) / 2;

	return (int) (middle / pass->ends[pass->count - 1] * pass->lanes * pass->shards_per_lane);
}

static void
run_lane(Pass *pass, int lane, struct Packs *packs, Arena *arena)
{
	const Trainer *trainer = pass->trainer;
	Tape tape = {.parameters = trainer->optimizer.values,
				 .gradients = trainer->gradients[lane],
				 .parameter_count = trainer->parameters.elements,
				 .packs = packs};
	Run run = trainer_run(trainer);

	run.arena = arena;
	run.threads = pass->lanes > 1 ? 1 : run.threads;
	run.tape = pass->learning ? &tape : NULL;
	for (int first = 0, end = 0; first < pass->count; first = end)
	{
		int shard = shard_of(pass, first);
		ArenaMark mark = arena_mark(arena);

		while (end < pass->count && shard_of(pass, end) == shard)
			end++;
		if (shard / pass->shards_per_lane != lane)
			continue;
		if (pass->learning && seconds_now() > trainer->deadline)
		{
			pass->losses[lane] = NAN;
			return;
		}
		pass->losses[lane] +=
			trainer->model->loss(trainer->model, pass->cases + first, end - first, &run);
		if (pass->learning)
			backward(&run);
		arena_release(arena, mark);
	}
}

/* A thread rounds the weights once for all the lanes that it takes. */
static void
run_lanes(void *argument, int index, Arena *arena)
{
	Pass *pass = argument;
	struct Packs *packs = packs_create(pass->trainer->parameters.elements, arena);

	(void) index;
	for (int lane; (lane = pass->next_lane++) < pass->lanes;)
		run_lane(pass, lane, packs, arena);
}

/* The mean loss; NaN if there are no cases. */
static double
run_pass(Pass *pass)
{
	double total = 0;

	if (pass->lanes > 1)
		pool_run(pass->lanes_at_once, pass->lanes_at_once, run_lanes, pass);
	else
		run_lane(pass, 0, NULL, pass->trainer->arena);
	for (int lane = 0; lane < pass->lanes; lane++)
		total += pass->losses[lane];
	return pass->count > 0 ? total / pass->count : NAN;
}

double
trainer_step(Trainer *trainer, const ForecastCase *cases, int count, double learning_rate)
{
	ArenaMark mark = arena_mark(trainer->arena);
	Pass pass = plan_pass(trainer, cases, count);

	pass.learning = true;

	double loss = run_pass(&pass);
	AdamWStep step = {.gradients = trainer->gradients,
					  .gradient_count = pass.lanes,
					  .scale = isfinite(loss) ? 1.0 / pass.count : NAN,
					  .learning_rate = learning_rate,
					  .weight_decay = trainer->options.weight_decay,
					  .clip = trainer->options.clip,
					  .newest_share = 1 / (1 + AVERAGED_SHARE * (double) trainer->averaged_steps),
					  .threads = trainer->options.threads};
	bool stepped = adamw_step(&trainer->optimizer, &step, trainer->arena);

	arena_release(trainer->arena, mark);
	trainer->averaged_steps += stepped && trainer->options.averaged;
	return stepped ? loss : NAN;
}

double
trainer_evaluate(Trainer *trainer, const ForecastCase *cases, int count)
{
	ArenaMark mark = arena_mark(trainer->arena);
	Pass pass = plan_pass(trainer, cases, count);
	double loss = run_pass(&pass);

	arena_release(trainer->arena, mark);
	return loss;
}

int64_t
trainer_steps(const Trainer *trainer)
{
	return trainer->optimizer.steps;
}

void
trainer_keep(Trainer *trainer)
{
	const AdamW *optimizer = &trainer->optimizer;

	copy_block(trainer->kept, trainer->averaged_steps > 0 ? optimizer->average : optimizer->values,
			   optimizer->count);
	trainer->is_kept = true;
}

void
trainer_restore(Trainer *trainer)
{
	if (!trainer->is_kept)
		return;
	copy_block(trainer->optimizer.values, trainer->kept, trainer->parameters.elements);
	trainer->averaged_steps = 0;
}

Source *
trainer_weights(Trainer *trainer, Arena *arena)
{
	return state_source(trainer->config, &trainer->parameters, &trainer->optimizer, false, arena);
}

Source *
trainer_state(Trainer *trainer, Arena *arena)
{
	return state_source(trainer->config, &trainer->parameters, &trainer->optimizer, true, arena);
}
