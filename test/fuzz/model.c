/*
 * Models whose configuration and rows were edited by hand. The input chooses a fixture and then
 * lists edits of four bytes each. A model that is accepted is packed and run.
 */
#include <glob.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>

#include "../unit/fixture.h"
#include "fuzz.h"
#include "model/forecaster.h"
#include "text/generate.h"

#define MAX_FIXTURES 64
#define MAX_EDITS 8
#define MAX_ELEMENTS 100000

/* Values to try beside the fixtures' own, and keys that the families read but no fixture has. */
static const char *const extras =
	"{\"values\": [null, true, false, -1, 0, 1, 2, 3, 0.5, 1e-30, 1e30, 513, 65536, 2147483647, "
	"\"\", [], [0], [[]], [[0, 1]], [0.5], [0.9, 0.1], {}, {\"rope_type\": \"linear\"}], "
	"\"head_dim\": 8, \"sliding_window\": 2, \"rope_scaling\": null, \"bad_words_ids\": [[1]], "
	"\"min_length\": 2, \"no_repeat_ngram_size\": 1, \"forced_bos_token_id\": 1, "
	"\"suppress_tokens\": [1], \"repetition_penalty\": 2, \"n_inner\": 8}";

static Source *fixtures[MAX_FIXTURES];
static int fixture_count;
static json_t *known_keys;
static json_t *known_values;

typedef struct EditedModel
{
	Source source;
	TensorInfo *tensors;
	json_t *config;
} EditedModel;

static void
learn_entries(json_t *object)
{
	const char *key;
	json_t *value;

	json_object_foreach(object, key, value)
	{
		json_array_append_new(known_keys, json_string(key));
		json_array_append(known_values, value);
	}
}

/* Generation settings are read from config.json when there is no file of their own. */
static json_t *
read_config(Source *source, Arena *arena)
{
	json_t *config = config_parse(source->file(source, CONFIG_FILE, arena), CONFIG_FILE, arena);
	Bytes generation = source->file(source, "generation_config.json", arena);

	if (generation.data)
		json_object_update(config, config_parse(generation, "generation_config.json", arena));
	return config;
}

int
LLVMFuzzerInitialize(int *count, char ***arguments)
{
	static Arena *arena;
	glob_t found;

	(void) count, (void) arguments;
	arena = arena_create(NO_LIMIT);

	json_t *extra = config_parse((Bytes){extras, strlen(extras)}, "extras", arena);

	known_keys = json_array();
	known_values = json_copy(json_object_get(extra, "values"));
	learn_entries(extra);
	glob("{test/fixtures,models}/*/model.safetensors", GLOB_BRACE, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc && i < MAX_FIXTURES; i++)
	{
		fixtures[fixture_count] = checkpoint_open_folder(dirname(found.gl_pathv[i]), arena);
		learn_entries(read_config(fixtures[fixture_count++], arena));
	}
	globfree(&found);
	return 0;
}

/* Bytes from 0x30 to 0x3b make small finite numbers of every type. */
static void
read_made_up(Source *source, const TensorInfo *tensor, size_t offset, size_t size, void *out)
{
	(void) source;
	if (offset + size > tensor_bytes(tensor))
		abort();
	memset(out, 0x30 + (int) (strlen(tensor->name) % 12), size);
}

static Bytes
read_edited_file(Source *source, const char *name, Arena *arena)
{
	if (strcmp(name, CONFIG_FILE) != 0)
		return (Bytes){0};

	const json_t *config = ((EditedModel *) source)->config;
	size_t size = json_dumpb(config, NULL, 0, 0);
	char *text = NEW_ZEROED(arena, char, size + 1);

	return (Bytes){text, json_dumpb(config, text, size, 0)};
}

/* One entry of the configuration or of an object within it. */
static void *
choose_entry(json_t **object, unsigned choice)
{
	void *entry = json_object_iter(*object);

	for (size_t skip = choice % json_object_size(*object); skip > 0; skip--)
		entry = json_object_iter_next(*object, entry);
	if (choice < 128 || json_object_size(json_object_iter_value(entry)) == 0)
		return entry;
	*object = json_object_iter_value(entry);
	return choose_entry(object, choice % 128);
}

/* Changes a size wherever it or a small multiple appears, so that the model may stay whole. */
static void
resize(EditedModel *model, int64_t from, int64_t to)
{
	const char *key;
	json_t *value;

	json_object_foreach(model->config, key, value)
	{
		if (json_integer_value(value) == from)
			json_integer_set(value, to);
	}
	for (int i = 0; i < model->source.tensor_count; i++)
		for (int axis = 0; axis < model->tensors[i].rank; axis++)
			for (int multiple = 1; multiple <= 4; multiple++)
				if (model->tensors[i].shape[axis] == from * multiple)
				{
					model->tensors[i].shape[axis] = to * multiple;
					break;
				}
}

static void
apply_edit(EditedModel *model, const unsigned char *edit)
{
	unsigned wide = edit[2] | edit[3] << 8;
	const json_t *value = json_array_get(known_values, wide % json_array_size(known_values));
	const json_t *key =
		json_array_get(known_keys, (edit[1] | edit[0] / 8 << 8) % json_array_size(known_keys));
	TensorInfo *tensor = &model->tensors[edit[1] % model->source.tensor_count];
	const TensorInfo *end = model->tensors + model->source.tensor_count;
	json_t *object = model->config;
	void *entry = choose_entry(&object, edit[1]);

	switch (edit[0] % 8)
	{
		case 0:
			json_object_iter_set_new(object, entry, json_integer(wide));
			break;
		case 1:
			json_object_iter_set_new(object, entry, json_deep_copy(value));
			break;
		case 2:
			json_object_set_new(model->config, json_string_value(key), json_deep_copy(value));
			break;
		case 3:
			resize(model, tensor->shape[edit[3] % 2], edit[2]);
			break;
		case 4:
			tensor->shape[edit[3] % 3] = edit[2];
			break;
		case 5:
			tensor->rank = edit[2] % 4;
			break;
		case 6:
			tensor->dtype = edit[2] % 3;
			break;
		default:
			memmove(tensor, tensor + 1, (end - tensor - 1) * sizeof *tensor);
			model->source.tensor_count--;
	}
}

static void
run_forecaster(const Forecaster *model, Run *run)
{
	const double values[] = {1, 3, 2, 5, 4, 4, 7, 6, 9, 8};
	double quantiles[7];
	ForecastCase item = {values, COUNT_OF(values), COUNT_OF(quantiles), .quantiles = quantiles};

	if (model->min_points <= item.length)
		forecast_cases(model, &item, 1, &(double){0.5}, 1, run);
}

static void
run_language_model(const LanguageModel *model, Run *run)
{
	const int ids[] = {0, 2, 1, language_reader(model)->tokens.count - 1};
	GenerationRequest request = {.input = {ids, COUNT_OF(ids)}, .max_tokens = 3};

	generate(model, &request, 1, &(GenerationResult){0}, run);
}

static void
fuzz(Bytes input, Arena *arena)
{
	const unsigned char *bytes = (const unsigned char *) input.data;

	if (input.size == 0 || input.size > 1 + 4 * MAX_EDITS)
		return;

	Source *fixture = fixtures[bytes[0] / 2 % fixture_count];
	TensorInfo *tensors =
		arena_copy(arena, fixture->tensors, fixture->tensor_count, sizeof(TensorInfo));
	EditedModel edited = {{tensors, fixture->tensor_count, NULL, 0, read_made_up, read_edited_file},
						  tensors,
						  read_config(fixture, arena)};
	size_t elements = 0;

	for (size_t at = 1; at + 4 <= input.size; at += 4)
		apply_edit(&edited, bytes + at);
	for (int i = 0; i < edited.source.tensor_count; i++)
		elements += tensor_elements(&tensors[i]);
	model_describe(weights_checking(&edited.source, arena));
	if (elements > MAX_ELEMENTS)
		return;

	const Model *model = pack_model(&edited.source, bytes[0] % 2, arena).model;
	Run run = {.arena = arena, .threads = 1, .memory = FUZZ_MEMORY / 2};

	if (model->forecaster)
		run_forecaster(model->forecaster, &run);
	else
		run_language_model(model->language, &run);
}
