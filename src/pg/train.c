/* transformer.train: reads a source, fits a model to it, and stores the best weights as rows. */
#include "postgres.h"

#include <math.h>

#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/fmgrprotos.h"
#include "utils/jsonb.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "pg/forecast_queue.h"
#include "pg/host.h"
#include "pg/result_row.h"
#include "pg/training_progress.h"

#define FRESH_BASE "vanilla"

/* Of each series, the newest steps up to this many are used. */
#define MAX_TRAINING_STEPS (1 << 20)

/* A stray time far from the rest must not stretch a series over a vast and empty grid. */
#define MOST_STEPS_PER_ROW 16

#define SECONDS_BETWEEN_NOTICES 5
#define MOST_NOTICES 60

/* Time is set aside for hashing and writing the weights, at a modest rate. */
#define PARAMETERS_STORED_A_SECOND 15e6

/* For packed operands, and for the unfilled ends of an arena's blocks. */
#define SPARE_BYTES ((size_t) 24 << 20)

/* Counted even before the source is read, so that the size a refusal names is usually enough. */
#define USUAL_DATA_BYTES ((size_t) 8 << 20)

typedef struct Training
{
	char *name;
	char *base;
	bool replace;
	int64 seed;
	double seconds;
	TimestampTz started_at;
	double notice_due; /* in seconds from the start */
	TrainingProgress *progress;
	Arena *arena;
} Training;

PG_FUNCTION_INFO_V1(transformer_train);

static Datum
required_argument(FunctionCallInfo fcinfo, const char *name)
{
	Datum value;

	if (!named_argument(fcinfo, name, &value))
		fail(FAULT_ARGUMENT, "%s must not be NULL", name);
	return value;
}

static Training
read_training(FunctionCallInfo fcinfo)
{
	Datum value;
	Training training = {
		.name = TextDatumGetCString(required_argument(fcinfo, "name")),
		.base = named_argument(fcinfo, "base", &value) ? TextDatumGetCString(value)
													   : pstrdup(settings.forecast_model),
		.replace = named_argument(fcinfo, "replace", &value) && DatumGetBool(value),
		.seed = named_argument(fcinfo, "seed", &value) ? DatumGetInt64(value) : 0,
		.seconds = DatumGetFloat8(DirectFunctionCall2(interval_part, CStringGetTextDatum("epoch"),
													  required_argument(fcinfo, "max_time"))),
		.started_at = GetCurrentTimestamp(),
	};

	if (training.seconds <= 0 || isinf(training.seconds))
		fail(FAULT_ARGUMENT, "max_time must be positive and finite");
	return training;
}

static double
seconds_used(const Training *training)
{
	return (double) (GetCurrentTimestamp() - training->started_at) / USECS_PER_SEC;
}

static Recipe
read_recipe(FunctionCallInfo fcinfo, const Training *training, int horizon)
{
	bool fresh = strcmp(training->base, FRESH_BASE) == 0;
	Bytes asked = {"{}", 2};
	Datum config;

	if (named_argument(fcinfo, "config", &config))
	{
		Jsonb *object = DatumGetJsonbP(config);

		if (!JB_ROOT_IS_OBJECT(object))
			fail(FAULT_ARGUMENT, "config must be a JSON object");
		asked = text_to_utf8(
			cstring_to_text(JsonbToCString(NULL, &object->root, (int) VARSIZE(object))));
	}
	return recipe_read(asked, fresh ? NULL : stored_model_source(training->base, training->arena),
					   horizon, training->arena);
}

static Examples
read_examples(ForecastOptions *options, Arena *arena)
{
	Examples examples = {.arena = arena};
	Failures failures = {0};
	Arena *scratch = context_arena(CurrentMemoryContext, NO_LIMIT);

	options->rules.max_steps = MAX_TRAINING_STEPS;
	options->rules.min_points = 3;

	SeriesReader *reader = open_series(options, 0);

	for (const KeyedSeries *series; (series = next_series(reader));)
	{
		Rules rules = options->rules;

		/* Only the history is wanted, and a calendar need not reach past it. */
		rules.horizon = 0;
		rules.max_steps =
			(int) Min(MAX_TRAINING_STEPS, (int64) MOST_STEPS_PER_ROW * (series->rows.count + 1));

		Outlook outlook = make_outlook(&series->rows, &rules, options->as_of, scratch);

		outlook.item.horizon = options->rules.horizon;
		if (outlook.problem)
			count_failure(&failures, &series->key, outlook.problem);
		else
			examples_add(&examples, &outlook.item, outlook.min_value, outlook.max_value);
		arena_release(scratch, (ArenaMark){0});
	}
	close_series(reader);
	if (examples.count == 0)
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
				errmsg("the source has no series to train on"),
				failures.count > 0 ? errdetail("%s", failures.first) : 0);
	if (failures.count > 0)
		ereport(WARNING, errmsg("%lld series cannot be trained on", (long long) failures.count),
				errdetail("%s", failures.first),
				errhint("forecast_inspect() gives the status of each."));
	return examples;
}

/* Returns the memory that is left for a step's activations. */
static size_t
check_memory(TrainerNeeds needs, size_t data_bytes)
{
	size_t limit = (size_t) settings.train_mem * 1024;
	size_t held = needs.fixed_bytes + Max(data_bytes, USUAL_DATA_BYTES) + SPARE_BYTES;

	if (held + needs.case_bytes > limit)
		fail_with_hint(FAULT_LIMIT, "Raise transformer.train_mem, or train a smaller model.",
					   "training %zu parameters needs %zu MB, but transformer.train_mem is %zu MB",
					   needs.parameters, CEIL_DIV(held + needs.case_bytes, 1 << 20), limit >> 20);
	return limit - held;
}

static void
report_step(const FitState *state, void *argument)
{
	Training *training = argument;
	double used = seconds_used(training);

	publish_training_progress(training->progress, "training", state);
	if (state->steps == 0 || used < training->notice_due)
		return;
	training->notice_due =
		used + fmax(SECONDS_BETWEEN_NOTICES, (used + state->seconds_left) / MOST_NOTICES);
	ereport(NOTICE,
			errmsg("step %lld: loss %.4g, best held-out error %.4g (from %.4g), about %.0f s left",
				   (long long) state->steps, state->train_loss, state->valid_mae, state->base_mae,
				   state->seconds_left));
}

static void
store_result(const Training *training, const Recipe *recipe, Trainer *trainer,
			 const FitState *state)
{
	bool base_wins = recipe->base && state->best_step == 0;
	char *origin = base_wins ? psprintf("copy of %s, which training did not beat", training->base)
							 : psprintf("%s, trained for %lld steps", training->base,
										(long long) state->best_step);

	if (state->best_step == 0)
		ereport(NOTICE,
				base_wins ? errmsg("training did not beat \"%s\" on the held-out part, so its "
								   "weights are stored",
								   training->base)
						  : errmsg("training did not beat the last value on the held-out part, so "
								   "the model repeats it"),
				state->ending == ENDING_TIME ? errhint("A longer max_time may help.") : 0);
	if (!base_wins || strcmp(training->name, training->base) != 0)
		store_model(training->name,
					base_wins ? recipe->base : trainer_weights(trainer, training->arena), origin,
					training->replace);
}

static FitState
train(FunctionCallInfo fcinfo, Training *training)
{
	ForecastOptions *options = read_forecast_options(fcinfo);
	Recipe recipe = read_recipe(fcinfo, training, options->rules.horizon);
	TrainerNeeds needs =
		trainer_needs(recipe.config, recipe.context, recipe.horizon, training->arena);

	/* A model that cannot fit with any data is refused before the data is read. */
	check_memory(needs, 0);
	training->progress = begin_training_progress(training->name, training->base);
	publish_training_progress(training->progress, "reading", NULL);

	Examples examples = read_examples(options, training->arena);
	TrainerOptions settled = {.threads = session_run(CurrentMemoryContext).threads,
							  .memory = check_memory(needs, examples.bytes),
							  .exact = settings.precision == PRECISION_EXACT};
	Trainer *trainer = recipe_start(&recipe, training->seed, settled, training->arena);
	double storing =
		fmin((double) needs.parameters / PARAMETERS_STORED_A_SECOND, training->seconds / 4);

	examples_split(&examples, trainer_model(trainer), recipe.context);

	FitState state =
		fit(trainer, &examples,
			&(FitOptions){.recipe = &recipe,
						  .seconds = training->seconds - seconds_used(training) - storing,
						  .seed = training->seed,
						  .report = report_step,
						  .argument = training});

	publish_training_progress(training->progress, "storing", &state);
	store_result(training, &recipe, trainer, &state);
	return state;
}

Datum
transformer_train(PG_FUNCTION_ARGS)
{
	static const char *const endings[] = {
		[ENDING_STEPS] = "max_steps", [ENDING_TIME] = "max_time", [ENDING_PLATEAU] = "early"};
	Training training = read_training(fcinfo);

	required_argument(fcinfo, "source");
	check_model_storable(training.name, training.replace);

	/* A query may train many models, and each must give its memory back. */
	MemoryContext work =
		AllocSetContextCreate(CurrentMemoryContext, "transformer.train", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(work);

	training.arena = context_arena(work, (size_t) settings.train_mem * 1024);

	FitState state = train(fcinfo, &training);
	ResultRow row = {0};
	TupleDesc columns;

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(work);
	put_text(&row, training.name);
	put_datum(&row, Int64GetDatum(state.steps), false);
	put_float(&row, state.train_loss);
	put_float(&row, state.valid_loss);
	put_float(&row, state.valid_mae);
	put_float(&row, state.base_mae);
	put_float(&row, state.naive_mae);
	put_datum(&row, BoolGetDatum(state.best_step > 0), false);
	put_text(&row, endings[state.ending]);
	put_float(&row, state.cases_per_second);
	get_call_result_type(fcinfo, NULL, &columns);
	return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(columns), row.values, row.nulls));
}
