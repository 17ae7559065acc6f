/* The classic model and its training, against the PyTorch numbers of tools/vanilla_fixtures.py. */
#include <math.h>

#include "base/random.h"
#include "check.h"
#include "fixture.h"
#include "train/trainer.h"

#define WINDOWS 6
#define CONTEXT 20
#define HORIZON 5
#define STEPS 10

typedef struct Fixture
{
	Source *source;
	const json_t *expected;
	ForecastCase cases[WINDOWS];
} Fixture;

static Arena *arena;

static double *
numbers(const json_t *array)
{
	double *values = NEW(arena, double, json_array_size(array));

	for (size_t i = 0; i < json_array_size(array); i++)
		values[i] = json_number_value(json_array_get(array, i));
	return values;
}

static const json_t *
expected_at(const Fixture *fixture, const char *key, int index)
{
	return json_array_get(config_get(fixture->expected, key), index);
}

static Fixture
open_fixture(const char *name)
{
	const char *folder = arena_printf(arena, "test/fixtures/%s", name);
	json_t *expected = json_load_file(arena_printf(arena, "%s/expected.json", folder), 0, NULL);
	const char *text = json_dumps(expected, 0);
	Fixture fixture = {checkpoint_open_folder(folder, arena),
					   config_parse((Bytes){text, strlen(text)}, name, arena),
					   {{0}}};

	free((void *) text);
	json_decref(expected);
	for (int i = 0; i < WINDOWS; i++)
		fixture.cases[i] = (ForecastCase){.values = numbers(expected_at(&fixture, "windows", i)),
										  .length = CONTEXT,
										  .horizon = HORIZON,
										  .actuals = numbers(expected_at(&fixture, "actuals", i))};
	return fixture;
}

static const double *
forecast(const Forecaster *model, ForecastCase item)
{
	Run run = {.arena = arena, .threads = 1, .memory = NO_LIMIT};

	item.quantiles = NEW(arena, double, (size_t) item.horizon * model->level_count);
	forecast_cases(model, &item, 1, model->levels, model->level_count, &run);
	return item.quantiles;
}

static double
worse(double worst, double error)
{
	return error <= worst || isnan(worst) ? worst : error;
}

static double
deviation(const double *values, int count)
{
	double sum = 0;
	double squares = 0;

	for (int i = 0; i < count; i++)
	{
		sum += values[i];
		squares += values[i] * values[i];
	}
	return sqrt(squares / count - sum * sum / count / count);
}

/* The worst difference from PyTorch at any horizon, over the window's spread. */
static double
forecast_error(const Fixture *fixture, Precision precision)
{
	const Forecaster *model = pack_model(fixture->source, precision, arena).model->forecaster;
	double worst = 0;

	for (int i = 0; i < WINDOWS; i++)
	{
		ForecastCase item = fixture->cases[i];

		item.horizon = i + 1;

		const double *ours = forecast(model, item);

		for (int step = 0; step < LESSER(item.horizon, HORIZON); step++)
		{
			const double *theirs =
				numbers(json_array_get(expected_at(fixture, "quantiles", i), step));

			for (int level = 0; level < model->level_count; level++)
				worst = worse(worst, fabs(ours[step * model->level_count + level] - theirs[level]) /
										 deviation(item.values, CONTEXT));
		}
	}
	return worst;
}

static void
check_awkward_series(const Fixture *fixture)
{
	const Forecaster *model = pack_model(fixture->source, PRECISION_EXACT, arena).model->forecaster;
	int levels = model->level_count;
	ForecastCase item = fixture->cases[0];
	bool widening = true;

	item.horizon = 40 * HORIZON;

	const double *far = forecast(model, item);

	for (int step = HORIZON; step < item.horizon; step++)
	{
		const double *row = far + (size_t) step * levels;
		const double *earlier = far + (size_t) (step / HORIZON * HORIZON - 1) * levels;

		widening &= row[levels - 1] - row[0] > earlier[levels - 1] - earlier[0];
	}
	check(widening, "past the model's own horizon, the bands go on widening");

	const double *whole =
		forecast(model, (ForecastCase){(double[]){5, 1, 2, 3, 4, 2}, 6, .horizon = 1});
	const double *gappy =
		forecast(model, (ForecastCase){(double[]){5, 1, NAN, NAN, 4, 2}, 6, .horizon = 1});

	check(fabs(whole[0] - gappy[0]) < 1e-6 && whole[0] < 2 && whole[levels - 1] > 2,
		  "a short history has a band, and a gap is read as a straight line");
}

static float *
tensor_values(Source *source, const char *name)
{
	const TensorInfo *tensor = source_find(source, name);
	float *values = NEW(arena, float, tensor_elements(tensor));

	source_read_floats(source, tensor, 0, tensor_elements(tensor), values);
	return values;
}

/* A key's bias cancels in the softmax. Its gradient is rounding noise, which Adam magnifies. */
static double
weight_difference(Source *ours, Source *theirs, bool skip_key_biases)
{
	double worst = ours->tensor_count == theirs->tensor_count ? 0 : INFINITY;

	for (const TensorInfo *tensor = ours->tensors; tensor < ours->tensors + ours->tensor_count;
		 tensor++)
	{
		const float *a = tensor_values(ours, tensor->name);
		const float *b = tensor_values(theirs, tensor->name);
		size_t count = tensor_elements(tensor);

		for (size_t i = 0; i < count; i++)
			if (!skip_key_biases || !strstr(tensor->name, "in_proj_bias") || 3 * i / count != 1)
				worst = worse(worst, fabsf(a[i] - b[i]));
	}
	return worst;
}

static Trainer *
check_steps(const Fixture *fixture, bool exact, double tolerance)
{
	const json_t *adamw = config_get(fixture->expected, "adamw");
	TrainerOptions options = {.threads = 1,
							  .exact = exact,
							  .weight_decay = json_number_value(config_get(adamw, "weight_decay")),
							  .clip = json_number_value(config_get(adamw, "clip"))};
	Trainer *trainer = trainer_from(fixture->source, &options, arena);
	double worst = 0;

	for (int step = 0; step < STEPS; step++)
	{
		double loss = trainer_step(trainer, fixture->cases, WINDOWS,
								   json_number_value(config_get(adamw, "learning_rate")));

		worst =
			worse(worst, fabs(loss / json_number_value(expected_at(fixture, "losses", step)) - 1));
	}
	check(worst < tolerance, "ten %s steps have PyTorch's losses, within %.1e",
		  exact ? "exact" : "fast", worst);
	return trainer;
}

static void
train_on_walks(Trainer *trainer, int steps, int batch)
{
	ForecastCase *cases = NEW(arena, ForecastCase, batch);

	for (int step = 0; step < steps; step++)
	{
		Random random = {trainer_steps(trainer)};

		for (int i = 0; i < batch; i++)
		{
			double *values = NEW_ZEROED(arena, double, CONTEXT + HORIZON);
			int length = CONTEXT - i % 7;

			for (int at = 1; at < CONTEXT + HORIZON; at++)
				values[at] = values[at - 1] + random_normal(&random);
			cases[i] = (ForecastCase){values, length, 1 + i % HORIZON, .actuals = values + length};
		}
		trainer_step(trainer, cases, batch, 0.01);
	}
}

/* A small batch has one lane, whose threads share each product; a large one has several. */
static void
check_repeatable(const Fixture *fixture, int batch, bool exact)
{
	Bytes config = fixture->source->file(fixture->source, CONFIG_FILE, arena);
	Trainer *alone =
		trainer_fresh(config, 7, &(TrainerOptions){.threads = 1, .exact = exact}, arena);
	Trainer *shared =
		trainer_fresh(config, 7, &(TrainerOptions){.threads = 3, .exact = exact}, arena);

	train_on_walks(alone, 4, batch);
	train_on_walks(shared, 2, batch);
	shared = trainer_from(trainer_state(shared, arena),
						  &(TrainerOptions){.threads = 2, .exact = exact}, arena);
	train_on_walks(shared, 2, batch);
	check(trainer_steps(shared) == 4 && weight_difference(trainer_state(alone, arena),
														  trainer_state(shared, arena), false) == 0,
		  "batches of %d give the same weights on other threads and after a resumption", batch);
}

static void
check_small_memory(const Fixture *fixture)
{
	Trainer *whole =
		trainer_from(fixture->source, &(TrainerOptions){.threads = 1, .exact = true}, arena);
	Trainer *cut = trainer_from(fixture->source,
								&(TrainerOptions){.threads = 1, .exact = true, .memory = 1}, arena);

	train_on_walks(whole, 1, 200);
	train_on_walks(cut, 1, 200);
	check(weight_difference(trainer_state(whole, arena), trainer_state(cut, arena), true) < 1e-3,
		  "a batch taken case by case gives the same step");
}

static void
check_bad_step(const Fixture *fixture)
{
	Trainer *trainer = trainer_from(fixture->source, &(TrainerOptions){.threads = 1}, arena);
	Trainer *spared = trainer_from(fixture->source, &(TrainerOptions){.threads = 1}, arena);
	ForecastCase bad = {(double[]){1, 2, 4}, 3, 1, .actuals = (double[]){INFINITY}};

	check(isnan(trainer_step(trainer, &bad, 1, 0.01)), "an infinite loss is reported");
	train_on_walks(trainer, 1, 4);
	train_on_walks(spared, 1, 4);
	check(weight_difference(trainer_state(trainer, arena), trainer_state(spared, arena), false) ==
			  0,
		  "and leaves no trace");
}

int
main(void)
{
	arena = arena_create(NO_LIMIT);

	Fixture iterative = open_fixture("vanilla");
	Fixture direct = open_fixture("vanilla_direct");

	for (int i = 0; i < 2; i++)
	{
		const Fixture *fixture = i == 0 ? &iterative : &direct;
		double exact = forecast_error(fixture, PRECISION_EXACT);
		double fast = forecast_error(fixture, PRECISION_FAST);

		check(exact < 1e-4, "exact forecasts are within %.1e of PyTorch's", exact);
		check(fast < 0.05, "fast forecasts are within %.1e of PyTorch's", fast);
		check_awkward_series(fixture);
		check_steps(fixture, false, 2e-2);
	}
	check_steps(&direct, true, 1e-4);

	double difference =
		weight_difference(trainer_weights(check_steps(&iterative, true, 1e-4), arena),
						  checkpoint_open_folder("test/fixtures/vanilla_stepped", arena), true);

	check(difference < 2e-5, "and PyTorch's weights, within %.1e", difference);
	check_repeatable(&iterative, 12, false);
	check_repeatable(&iterative, 300, false);
	check_repeatable(&direct, 12, true);
	check_small_memory(&direct);
	check_bad_step(&iterative);
	arena_destroy(arena);
	return checks_done();
}
