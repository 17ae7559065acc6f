/* Models by name: from the rows that the caller's snapshot and privileges let it see. */
#ifndef PG_MODELS_H
#define PG_MODELS_H

#include "model/model.h"

#define BUILTIN_MODEL "builtin"

typedef struct LoadedModel
{
	const char *name;
	const char *digest; /* of its rows, in hex; the same in both precisions */
	const Model *model;
	const struct Tokenizer *tokenizer; /* NULL if it has none */
} LoadedModel;

/*
 * The model in the session's precision, mapped until `owner` is reset. Cheap to call for each
 * row: the rows are looked at again only when the statement, snapshot or user has changed.
 */
const LoadedModel *acquire_model(const char *name, MemoryContext owner);

/* Makes sure that the model's packed file exists, in the session's precision. */
void prewarm_model(const char *name);

/* Asks for all that a model needs of its checkpoint, in any mode. Sets no name or digest. */
LoadedModel describe_model(Weights *weights);

/* The stored rows of a model, valid while the arena and the current memory context last. */
Source *stored_model_source(const char *name, Arena *arena);

/* Fails unless the caller may store a model of this name. For checking before long work. */
void check_model_storable(const char *name, bool replace);

/* Checks a model and writes its rows in the caller's transaction. */
void store_model(const char *name, Source *source, const char *origin, bool replace);

/* The same for the install script, which alone may use the name "builtin". */
void store_builtin_model(Source *source);

void drop_model(const char *name);

#endif
