/* The list of families, and finding the one that a configuration belongs to. */
#include "model/model.h"

#include <string.h>

#include "model/builtin.h"
#include "model/chronos.h"
#include "model/language.h"
#include "model/vanilla.h"

static const Family *const families[] = {
	&builtin_family, &vanilla_family, &chronos_bolt_family, &chronos2_family, &chronos3_family,
	&marian_family,	 &t5_family,	  &bart_family,			&m2m100_family,	  &gpt2_family,
	&llama_family,	 &qwen2_family,	  &qwen3_family,
};

bool
has_model_type(const json_t *config, const char *type)
{
	return strcmp(config_string(config, "model_type", ""), type) == 0;
}

/* NULL if it names none. */
static const char *
architecture_of(const json_t *config)
{
	return json_string_value(json_array_get(config_get(config, "architectures"), 0));
}

bool
has_architecture(const json_t *config, const char *name)
{
	return architecture_of(config) && strcmp(architecture_of(config), name) == 0;
}

static _Noreturn void
refuse(const json_t *config, Arena *arena)
{
	const char *architecture = architecture_of(config);
	TextBuffer hint = {.arena = arena};

	for (int i = 0; i < COUNT_OF(families); i++)
		buffer_printf(&hint, "%s%s", i ? ", " : "The supported families are ", families[i]->name);
	buffer_printf(&hint, ".");
	fail_with_hint(FAULT_UNSUPPORTED, hint.data, "models of type \"%s\"%s%s%s are not supported",
				   config_string(config, "model_type", ""), architecture ? " (" : "",
				   architecture ? architecture : "", architecture ? ")" : "");
}

const Family *
model_family(const json_t *config, Arena *arena)
{
	for (int i = 0; i < COUNT_OF(families); i++)
		if (families[i]->matches(config))
			return families[i];
	refuse(config, arena);
}

const Model *
model_describe(Weights *weights)
{
	Model *model = NEW_ZEROED(weights_arena(weights), Model, 1);

	model->config = weights_json(weights, "config.json");
	if (!model->config)
		fail(FAULT_DATA, "the model has no config.json");

	const Family *family = model_family(model->config, weights_arena(weights));

	model->family = family->name;
	family->describe(model, weights);
	return model;
}
