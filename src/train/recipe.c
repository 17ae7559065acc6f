/* The defaults of transformer.train, and where a fresh classic model starts. */
#include "train/recipe.h"

#include <math.h>
#include <string.h>

#include "format/checkpoint.h"
#include "model/vanilla.h"

#define WEIGHT_DECAY 0.01
#define CLIP 1.0
#define BATCH_SIZE 32

/* The built-in model's windows are cheap, and it learns less noise from several batches at once. */
#define BUILTIN_BATCHES 4

/* A step moves a layer's output in proportion to its width, so the rate is over that. */
#define RATE_TIMES_WIDTH 0.1
#define HIGHEST_RATE 0.003

static const char *const run_keys[] = {"max_steps", "batch_size", "learning_rate", "context", NULL};
static const char *const shape_keys[] = {"d_model",		   "heads",			 "d_ff",
										 "encoder_layers", "decoder_layers", "decoding",
										 "norm_first",	   "quantiles",		 NULL};

static bool
is_listed(const char *key, const char *const *keys)
{
	while (*keys && strcmp(*keys, key) != 0)
		keys++;
	return *keys != NULL;
}

static const char *
list_keys(const char *const *keys, Arena *arena)
{
	TextBuffer text = {.arena = arena};

	for (int i = 0; keys[i]; i++)
		buffer_printf(&text, "%s%s", i == 0 ? "" : keys[i + 1] ? ", " : " and ", keys[i]);
	return text.data;
}

/* `fixed` is a base's config, or NULL. */
static void
check_keys(json_t *asked, const json_t *fixed, Arena *arena)
{
	const char *hint = arena_printf(arena, "The keys are %s, and with base => 'vanilla' also %s.",
									list_keys(run_keys, arena), list_keys(shape_keys, arena));
	const char *key;
	json_t *value;

	json_object_foreach(asked, key, value)
	{
		if (is_listed(key, run_keys))
			continue;
		if (!is_listed(key, shape_keys))
			fail_with_hint(FAULT_ARGUMENT, hint, "unknown config key \"%s\"", key);
		if (fixed && !json_is_null(value) && !json_equal(value, config_get(fixed, key)))
			fail_with_hint(FAULT_ARGUMENT, hint, "fine-tuning cannot change the base's \"%s\"",
						   key);
	}
}

static Bytes
fresh_config(json_t *asked, int horizon, Arena *arena)
{
	if (horizon > VANILLA_MAX_HORIZON)
		fail_with_hint(
			FAULT_LIMIT, "A model forecasts past its own horizon, so train on a shorter one.",
			"a classic model's horizon can be at most %d, not %d", VANILLA_MAX_HORIZON, horizon);
	json_object_set_new(asked, "horizon", json_integer(horizon));

	const json_t *full = vanilla_full_config(asked, arena);
	size_t flags = JSON_INDENT(2) | JSON_REAL_PRECISION(15);
	size_t size = json_dumpb(full, NULL, 0, flags);
	char *text = NEW_ZEROED(arena, char, size + 1);

	return (Bytes){text, json_dumpb(full, text, size, flags)};
}

Recipe
recipe_read(Bytes asked_text, Source *base, int horizon, Arena *arena)
{
	json_t *asked = config_parse(asked_text, "config", arena);
	Recipe recipe = {.base = base, .horizon = horizon};

	if (base)
		recipe.config = base->file(base, CONFIG_FILE, arena);
	check_keys(asked, base ? config_parse(recipe.config, CONFIG_FILE, arena) : NULL, arena);
	if (!base)
		recipe.config = fresh_config(asked, horizon, arena);

	const json_t *model = config_parse(recipe.config, CONFIG_FILE, arena);
	int width = config_int(model, "d_model", 1, 1, MAX_WIDTH);
	int batches = has_model_type(model, "builtin") ? BUILTIN_BATCHES : 1;
	double rate = fmin(RATE_TIMES_WIDTH * sqrt(batches) / width, HIGHEST_RATE);

	recipe.context = config_int(asked, "context", MAX_POSITIONS, 2, MAX_POSITIONS);
	recipe.max_steps = config_int(asked, "max_steps", 0, 1, INT_MAX);
	recipe.batch_size = config_int(asked, "batch_size", batches * BATCH_SIZE, 1, MAX_BATCH_SIZE);
	recipe.learning_rate = config_number(asked, "learning_rate", rate, 0, 1e38);
	return recipe;
}

/*
 * With no weights in its head, the model forecasts the last value. Its bands start as a logistic
 * distribution's, at about the width of a random walk's half way to the horizon.
 */
static void
start_from_last_value(Trainer *trainer, int horizon)
{
	const Forecaster *model = trainer_model(trainer);
	double width = 0.55 * sqrt(3.0 * (horizon + 1) / model->context);
	size_t count;
	float *weights = trainer_parameter(trainer, "head.weight", &count);

	memset(weights, 0, count * sizeof(float));

	float *bias = trainer_parameter(trainer, "head.bias", &count);

	for (size_t i = 0; i < count; i++)
		bias[i] = (float) (fmin(width, 0.55) * log(model->levels[i] / (1 - model->levels[i])));
}

Trainer *
recipe_start(const Recipe *recipe, uint64_t seed, TrainerOptions options, Arena *arena)
{
	options.weight_decay = WEIGHT_DECAY;
	options.clip = CLIP;
	options.averaged = true;
	if (recipe->base)
		return trainer_from(recipe->base, &options, arena);

	Trainer *trainer = trainer_fresh(recipe->config, seed, &options, arena);

	start_from_last_value(trainer, recipe->horizon);
	return trainer;
}
