/* Which model a text function runs. */
#include "postgres.h"

#include "executor/spi.h"
#include "utils/builtins.h"

#include "pg/host.h"
#include "pg/model_rows.h"
#include "pg/text_forms.h"

List *
text_model_names(void)
{
	static FixedStatement select_names = {.sql = "SELECT name FROM transformer.models WHERE task "
												 "OPERATOR(pg_catalog.=) 'text' ORDER BY name"};
	MemoryContext caller = CurrentMemoryContext;
	List *names = NIL;

	SPI_connect();
	run_fixed_statement(&select_names, NULL);
	MemoryContextSwitchTo(caller);
	for (uint64 i = 0; i < SPI_processed; i++)
		names = lappend(names, SPI_getvalue(SPI_tuptable->vals[i], SPI_tuptable->tupdesc, 1));
	SPI_finish();
	return names;
}

static const char *
default_text_model(void)
{
	if (settings.text_model[0])
		return settings.text_model;

	List *names = text_model_names();
	StringInfoData listed;
	ListCell *cell;

	if (list_length(names) == 1)
		return linitial(names);
	if (names == NIL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("no text model is loaded"),
				errhint("Get one with SELECT transformer.pull_model('openai-community/gpt2')."));
	initStringInfo(&listed);
	foreach(cell, names)
		appendStringInfo(&listed, "%s%s", listed.len ? ", " : "", (char *) lfirst(cell));
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("%d text models are loaded, and the call names none", list_length(names)),
			errhint("Pass one of them as model, or set transformer.text_model: %s.", listed.data));
}

const LoadedModel *
acquire_text_model(NullableDatum name, bool needs_tokenizer, MemoryContext owner)
{
	const LoadedModel *loaded =
		acquire_model(name.isnull ? default_text_model() : TextDatumGetCString(name.value), owner);

	if (!loaded->model->language)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("model \"%s\" is for forecasts, not for text", loaded->name));
	if (needs_tokenizer && !loaded->tokenizer)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("model \"%s\" has no tokenizer", loaded->name),
				errhint("Load it with its tokenizer files, or use transformer.generate on ids."));
	return loaded;
}
