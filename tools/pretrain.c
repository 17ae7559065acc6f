/*
 * Trains the built-in forecaster from nothing, on synthetic series. `make pretrain` runs it.
 *
 * A step's series depend only on the seed and the step's number, so a run that is resumed from
 * its saved state ends with the same weights as one that was never stopped.
 */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "format/checkpoint.h"
#include "kernel/pool.h"
#include "model/builtin.h"
#include "train/synthetic.h"
#include "train/trainer.h"

#define SAVE_EVERY 500

static const char usage[] =
	"usage: pretrain [--steps N] [--batch N] [--rate X] [--seed N] [--threads N]\n"
	"                [--config JSON] [--state FOLDER] OUTPUT_FOLDER\n"
	"With --state it saves its progress there, and goes on from what it finds there.\n";

typedef struct Options
{
	int steps;
	int batch;
	int seed;
	int threads;
	double rate;
	const char *config;
	const char *state;
	const char *output;
} Options;

static double
positive(const char *text)
{
	char *end;
	double value = strtod(text, &end);

	if (*end != '\0' || !(value > 0 && value <= 1e9))
		fail_with_hint(FAULT_ARGUMENT, usage, "\"%s\" is not a positive number", text);
	return value;
}

static Options
read_options(int count, char **arguments)
{
	static const struct option known[] = {
		{"steps", required_argument, NULL, 'n'},  {"batch", required_argument, NULL, 'b'},
		{"rate", required_argument, NULL, 'r'},	  {"seed", required_argument, NULL, 's'},
		{"config", required_argument, NULL, 'c'}, {"threads", required_argument, NULL, 't'},
		{"state", required_argument, NULL, 'k'},  {0}};
	Options options = {
		.steps = 16000, .batch = 128, .seed = 1, .threads = usable_cores(), .rate = 0.0015};

	for (int letter; (letter = getopt_long(count, arguments, "", known, NULL)) != -1;)
		switch (letter)
		{
			case 'n':
				options.steps = (int) positive(optarg);
				break;
			case 'b':
				options.batch = (int) positive(optarg);
				break;
			case 's':
				options.seed = (int) positive(optarg);
				break;
			case 't':
				options.threads = (int) fmin(positive(optarg), MAX_THREADS);
				break;
			case 'r':
				options.rate = positive(optarg);
				break;
			case 'c':
				options.config = optarg;
				break;
			case 'k':
				options.state = optarg;
				break;
			default:
				fail_with_hint(FAULT_ARGUMENT, usage, "unknown option");
		}
	if (optind != count - 1)
		fail_with_hint(FAULT_ARGUMENT, usage, "name one output folder");
	options.output = arguments[optind];
	return options;
}

static Trainer *
start_trainer(const Options *options, Arena *arena)
{
	TrainerOptions settings = {.threads = options->threads, .weight_decay = 0.03, .clip = 1};

	if (options->state && access(arena_printf(arena, "%s/" CONFIG_FILE, options->state), F_OK) == 0)
		return trainer_from(checkpoint_open_folder(options->state, arena), &settings, arena);

	const char *config =
		options->config
			? options->config
			: arena_printf(
				  arena,
				  "{\n  \"model_type\": \"builtin\",\n  \"recipe\": %d,\n  \"context\": 4096,\n"
				  "  \"d_model\": 96,\n  \"heads\": 3,\n  \"d_ff\": 192,\n  \"d_head\": 128,\n"
				  "  \"encoder_layers\": 1,\n  \"decoder_layers\": 1\n}\n",
				  BUILTIN_RECIPE);
	Trainer *trainer =
		trainer_fresh((Bytes){config, strlen(config)}, options->seed, &settings, arena);

	/* Outputs of zero give the guides' own blend, which is a good place to start. */
	for (int i = 0; i < 2; i++)
	{
		size_t count;
		float *values =
			trainer_parameter(trainer, i ? "head.output.bias" : "head.output.weight", &count);

		memset(values, 0, count * sizeof(float));
	}
	return trainer;
}

/* A step with a loss that is not finite changes nothing, so it is tried again on other series. */
static double
take_step(Trainer *trainer, const Options *options, Arena *scratch)
{
	int64_t step = trainer_steps(trainer);
	Random seeder = {(uint64_t) options->seed << 32 | (uint64_t) step},
		   random = {random_bits(&seeder)};
	double rate = options->rate * warm_up_and_decay(((double) step + 0.5) / options->steps);

	for (int tries = 0; tries < 5; tries++)
	{
		ArenaMark mark = arena_mark(scratch);
		ForecastCase *cases = NEW(scratch, ForecastCase, options->batch);

		for (int i = 0; i < options->batch; i++)
			cases[i] = synthetic_case(&random, scratch);

		double loss = trainer_step(trainer, cases, options->batch, rate);

		arena_release(scratch, mark);
		if (!isnan(loss))
			return loss;
		fprintf(stderr, "step %lld has no finite loss\n", (long long) step);
	}
	fail(FAULT_DATA, "training has diverged");
}

int
main(int count, char **arguments)
{
	Options options = read_options(count, arguments);
	Arena *arena = arena_create(NO_LIMIT), *scratch = arena_create(NO_LIMIT);
	Trainer *trainer = start_trainer(&options, arena);

	while (trainer_steps(trainer) < options.steps)
	{
		int steps = (int) LESSER(SAVE_EVERY, options.steps - trainer_steps(trainer));
		ArenaMark mark = arena_mark(scratch);
		double loss = 0;

		for (int i = 0; i < steps; i++)
			loss += take_step(trainer, &options, scratch) / steps;
		if (options.state)
			checkpoint_write_folder(trainer_state(trainer, scratch), options.state, scratch);
		arena_release(scratch, mark);
		fprintf(stderr, "step %lld of %d: loss %.4f, %.0f s of processor time\n",
				(long long) trainer_steps(trainer), options.steps, loss,
				(double) clock() / CLOCKS_PER_SEC);
	}
	checkpoint_write_folder(trainer_weights(trainer, arena), options.output, arena);
	arena_destroy(scratch);
	arena_destroy(arena);
	return 0;
}
