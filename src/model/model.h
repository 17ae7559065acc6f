/* A model of any family, recognised from its configuration. */
#ifndef MODEL_MODEL_H
#define MODEL_MODEL_H

#include "model/weights.h"

typedef struct Model
{
	const char *family;
	const json_t *config;

	/* Exactly one is set. */
	const struct Forecaster *forecaster;
	const struct LanguageModel *language;
} Model;

typedef struct Family
{
	const char *name;
	bool (*matches)(const json_t *config);

	/* Sets model->forecaster or model->language, from model->config. */
	void (*describe)(Model *model, Weights *weights);
} Family;

bool has_model_type(const json_t *config, const char *type);

/* Whether this is the first of the configuration's "architectures". */
bool has_architecture(const json_t *config, const char *name);

/* These fail with the list of supported families if it is none of them. */
const Family *model_family(const json_t *config, Arena *arena);
const Model *model_describe(Weights *weights);

#endif
