/*
 * One operation from texts to texts, in three SQL forms: scalar, text[] and a window function
 * that reads ahead. The first SQL argument is the text; the others may differ from row to row.
 */
#ifndef PG_TEXT_FORMS_H
#define PG_TEXT_FORMS_H

#include "fmgr.h"
#include "nodes/pg_list.h"

#include "model/generation.h"
#include "pg/models.h"

/* The most calls, and about the most bytes of text, that a form puts in one batch. */
#define MAX_BATCH_CALLS 1024
#define MAX_BATCH_BYTES (1024 * 1024)

typedef struct TextCall
{
	/* In the SQL function's order, detoasted. arguments[0] is a text and is not NULL. */
	const NullableDatum *arguments;
	struct varlena *result; /* out */
} TextCall;

typedef struct TextOperation
{
	/*
	 * Sets every call's result. It runs in a memory context of its own, which is deleted
	 * afterwards, so that is the owner to give acquire_model() and session_run(), and the place
	 * for the results.
	 */
	void (*run)(TextCall *calls, int count);

	/* A bit for each option that may differ within one run. The other options are all equal. */
	uint32 varying;
} TextOperation;

/* Of complete(), translate_text() and generate(), whose texts are arrays of ids. */
extern const TextOperation completion, translation, generation;

/* Options are numbers, texts or arrays: passed by value, or with a length of their own. */
typedef struct Signature
{
	int count;
	bool by_value[FUNC_MAX_ARGS];
	int16 length[FUNC_MAX_ARGS];
} Signature;

Signature signature_of(Oid function);

/* The bodies of the three SQL functions, none of which may be STRICT. A NULL text gives NULL. */
Datum text_form_scalar(FunctionCallInfo fcinfo, const TextOperation *operation);
Datum text_form_array(FunctionCallInfo fcinfo, const TextOperation *operation);
Datum text_form_window(FunctionCallInfo fcinfo, const TextOperation *operation);

/*
 * What they share: answers any calls of the scalar function `function`, grouped by their options.
 * Here arguments may be toasted, and arguments[0] NULL, for which the result is NULL. Results
 * are in the current memory context.
 */
void text_calls_run(const TextOperation *operation, Oid function, TextCall *calls, int count);

/* An `int` argument, or the fallback for NULL. Fails, with its name, if it is below `least`. */
int int_option(NullableDatum argument, const char *name, int least, int fallback);

/* Between int[] and token ids. The ids point into the array. */
TokenIds array_to_ids(Datum value);
Datum ids_to_array(TokenIds tokens);

/* A context to own one call's model and run. Deleting it frees them before the next row. */
MemoryContext batch_context(MemoryContext parent);

/* The names (char *) of the text models that the caller can see, in order. */
List *text_model_names(void);

/*
 * The model that a `model text` argument names; for NULL, transformer.text_model or else the only
 * text model. Fails unless it is a text model and, if `needs_tokenizer`, has one.
 */
const LoadedModel *acquire_text_model(NullableDatum name, bool needs_tokenizer,
									  MemoryContext owner);

#endif
