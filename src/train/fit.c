/* The training loop. Its pace is counted in steps if max_steps is set, and otherwise in time. */
#include "train/fit.h"

/* Held-out cases are scored in chunks, until there are enough or their share of time is gone. */
#define MOST_HELD_OUT_CASES 2048
#define FEWEST_HELD_OUT_CASES 128
#define CHUNK_CASES 32
#define CHUNK_COST 2e10
#define COUNTED_SCORING_COST 1e11
#define TIMED_SCORING_SHARE 0.015
#define COUNTED_SCORING_SHARE 0.125

/* The weights are judged this often in a run, or after each pass over a small table. */
#define JUDGEMENTS 12
#define FEWEST_STEPS_BETWEEN 25
#define MOST_STEPS_BETWEEN 1000
#define PATIENCE 6

/* A small table is learnt by heart long before the time is up, so its run is planned shorter. */
#define MOST_EPOCHS 40
#define FEWEST_PLANNED_STEPS 1500

#define LONGEST_WARM_UP 100
#define LOSS_MEMORY 20

typedef struct Fit
{
	Trainer *trainer;
	const Examples *examples;
	const FitOptions *options;
	Run run;
	FitState state;
	Random random;
	double deadline;
	double started; /* the first step */
	double step_seconds;
	double last_step_seconds;
	double scoring_seconds;
	double epoch_steps;
	int held_out_cases;
	double best_loss;
	int64_t judged_step;
	double judged_progress;
	double judged_time;
	int misses; /* judgements since the best */
} Fit;

static _Noreturn void
fail_diverged(const Fit *fit)
{
	fail_with_hint(FAULT_DATA, "Lower \"learning_rate\" in the config.",
				   "training diverged: the loss is not a finite number after %lld steps",
				   (long long) fit->state.steps);
}

/* In multiply-adds, at most. */
static double
case_cost(const Fit *fit)
{
	const Forecaster *model = trainer_model(fit->trainer);
	ForecastCase item = {.length = model->context, .horizon = fit->options->recipe->horizon};
	size_t cost, bytes;

	model->estimate(model, &item, &cost, &bytes);
	return (double) cost;
}

/* Scores up to `most` held-out cases, and sets held_out_cases to those it had time for. */
static Score
score(Fit *fit, int most, double seconds)
{
	double start = seconds_now();
	int chunk = (int) fmax(1, fmin(CHUNK_CASES, CHUNK_COST / case_cost(fit)));
	Score total = {0};

	fit->held_out_cases = 0;
	do
	{
		int count = LESSER(chunk, most - fit->held_out_cases);

		score_held_out(fit->examples, trainer_model(fit->trainer), fit->held_out_cases, count,
					   &fit->run, &total);
		fit->held_out_cases += count;
		fit->scoring_seconds = seconds_now() - start;
	} while (fit->held_out_cases < most && fit->scoring_seconds < seconds);
	return total;
}

static void
judge_start(Fit *fit)
{
	const Recipe *recipe = fit->options->recipe;
	double most = MOST_HELD_OUT_CASES;
	double share = TIMED_SCORING_SHARE;

	if (recipe->max_steps > 0)
	{
		double affordable = fmin((double) recipe->max_steps * recipe->batch_size / JUDGEMENTS,
								 COUNTED_SCORING_COST / case_cost(fit));

		most = fmin(most, fmax(FEWEST_HELD_OUT_CASES, affordable));
		share = COUNTED_SCORING_SHARE;
	}

	Score base = score(fit, (int) fmin(most, (double) fit->examples->held_out.count),
					   share * fit->options->seconds);

	if (!isfinite(base.loss))
		fail(FAULT_DATA, "the starting model's errors on these series are not finite numbers");
	fit->best_loss = base.loss;
	fit->state.valid_mae = fit->state.base_mae = base.error / (double) base.points;
	fit->state.naive_mae = base.naive_error / (double) base.points;
	trainer_keep(fit->trainer);
}

/*
 * The best weights have the least loss. A base must also be beaten on its median alone. A fresh
 * model need not: it starts as the last value, which prices never beat, and its bands do improve.
 */
static void
judge(Fit *fit)
{
	Score latest = score(fit, fit->held_out_cases, INFINITY);
	double error = latest.error / (double) latest.points;

	if (!isfinite(latest.loss))
		fail_diverged(fit);
	fit->misses++;
	if (latest.loss < fit->best_loss &&
		(!fit->options->recipe->base || error <= fit->state.base_mae))
	{
		trainer_keep(fit->trainer);
		fit->best_loss = latest.loss;
		fit->state.valid_mae = error;
		fit->state.best_step = fit->state.steps;
		fit->misses = 0;
	}
	fit->judged_step = fit->state.steps;
	fit->judged_progress = fit->state.progress;
	fit->judged_time = seconds_now();
}

static bool
is_judgement_due(const Fit *fit)
{
	double steps = (double) (fit->state.steps - fit->judged_step);

	if (steps < FEWEST_STEPS_BETWEEN)
		return false;
	if (fit->options->recipe->max_steps == 0 &&
		seconds_now() - fit->judged_time < 4 * fit->scoring_seconds)
		return false;
	return steps >= fmin(2 * fit->epoch_steps, MOST_STEPS_BETWEEN) ||
		   fit->state.progress - fit->judged_progress >= 1.0 / JUDGEMENTS;
}

/* The last judgement and the held-out loss take a pass over the held-out cases each. */
static double
last_moment(const Fit *fit)
{
	return fit->deadline - 2 * fit->scoring_seconds;
}

/* Sets the progress and the time left, and says whether another step should be taken. */
static Ending
check_pace(Fit *fit)
{
	FitState *state = &fit->state;
	int max_steps = fit->options->recipe->max_steps;
	double planned =
		max_steps > 0 ? max_steps : fmax(FEWEST_PLANNED_STEPS, MOST_EPOCHS * fit->epoch_steps);
	double finishing = fit->deadline - last_moment(fit);
	double elapsed = seconds_now() - fit->started;
	double left = last_moment(fit) - seconds_now();
	double done = (double) state->steps / planned;

	state->progress = max_steps > 0 ? done : fmax(done, elapsed / (elapsed + fmax(left, 0)));
	state->seconds_left =
		finishing + fmax(0, done > 0 ? fmin(left, elapsed / done - elapsed) : left);
	if (done >= 1)
		return max_steps > 0 ? ENDING_STEPS : ENDING_PLATEAU;
	if (left < fit->last_step_seconds)
		return ENDING_TIME;
	return fit->misses >= PATIENCE ? ENDING_PLATEAU : ENDING_NONE;
}

static void
take_step(Fit *fit)
{
	const Recipe *recipe = fit->options->recipe;
	FitState *state = &fit->state;
	ArenaMark mark = arena_mark(fit->run.arena);
	ForecastCase *cases = NEW(fit->run.arena, ForecastCase, recipe->batch_size);
	double start = seconds_now();
	double share = warm_up_and_decay(state->progress);

	/* A far-off limit must not stretch the warm-up over the whole of the time. */
	if (state->progress < WARM_UP)
		share = fmax(share, fmin(1, (double) (state->steps + 1) / LONGEST_WARM_UP));
	for (int i = 0; i < recipe->batch_size; i++)
		cases[i] = recipe->base ? draw_blended_example(fit->examples, &fit->random, fit->run.arena)
								: draw_example(fit->examples, &fit->random);
	trainer_set_deadline(fit->trainer, last_moment(fit));

	double loss =
		trainer_step(fit->trainer, cases, recipe->batch_size, recipe->learning_rate * share);

	arena_release(fit->run.arena, mark);
	if (isnan(loss) && seconds_now() > last_moment(fit))
		return;
	if (isnan(loss))
		fail_diverged(fit);
	if (state->steps++ == 0)
		state->train_loss = loss;
	state->train_loss += (loss - state->train_loss) / (double) LESSER(state->steps, LOSS_MEMORY);
	fit->last_step_seconds = seconds_now() - start;
	fit->step_seconds += fit->last_step_seconds;
	state->cases_per_second = (double) state->steps * recipe->batch_size / fit->step_seconds;
}

static double
held_out_loss(const Fit *fit)
{
	ForecastCase *cases = NEW(fit->run.arena, ForecastCase, fit->held_out_cases);

	for (int i = 0; i < fit->held_out_cases; i++)
		cases[i] = example_at(fit->examples, fit->examples->held_out.items[i]);
	return trainer_evaluate(fit->trainer, cases, fit->held_out_cases);
}

FitState
fit(Trainer *trainer, const Examples *examples, const FitOptions *options)
{
	Fit fit = {
		.trainer = trainer,
		.examples = examples,
		.options = options,
		.run = trainer_run(trainer),
		.state = {.cases_per_second = NAN, .train_loss = NAN, .valid_loss = NAN},
		.random = {~options->seed},
		.deadline = seconds_now() + options->seconds,
		.epoch_steps = (double) examples->training.count / options->recipe->batch_size,
	};

	judge_start(&fit);
	fit.started = fit.judged_time = seconds_now();
	while ((fit.state.ending = check_pace(&fit)) == ENDING_NONE)
	{
		options->report(&fit.state, options->argument);
		take_step(&fit);
		if (is_judgement_due(&fit))
			judge(&fit);
	}
	if (fit.state.steps > fit.judged_step)
		judge(&fit);
	trainer_restore(trainer);
	fit.state.valid_loss = held_out_loss(&fit);
	return fit.state;
}
