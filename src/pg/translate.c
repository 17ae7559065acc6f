/* translate_text() in its three forms, and the choice of a model for a pair of languages. */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "pg/host.h"
#include "pg/model_rows.h"
#include "pg/text_forms.h"
#include "text/translate.h"

enum
{
	TRANSLATE_INPUT,
	TRANSLATE_SOURCE,
	TRANSLATE_TARGET,
	TRANSLATE_MODEL,
	TRANSLATE_BEAMS,
	TRANSLATE_MAX_TOKENS,
	TRANSLATE_SPLIT,
};

static const char *
name_to_utf8(const char *name)
{
	return pg_server_to_any(name, (int) strlen(name), PG_UTF8);
}

static const char *
language_option(NullableDatum argument)
{
	return argument.isnull ? NULL : name_to_utf8(TextDatumGetCString(argument.value));
}

static Translator
translator_of(const LoadedModel *loaded)
{
	return (Translator){name_to_utf8(loaded->name), loaded->model, loaded->tokenizer};
}

static bool
declares_other_pair(Datum file, LanguagePair pair, Arena *arena)
{
	const bytea *content = DatumGetByteaPP(file);
	const json_t *config = config_parse((Bytes){VARDATA_ANY(content), VARSIZE_ANY_EXHDR(content)},
										"tokenizer_config.json", arena);
	LanguagePair declared = {config_string(config, "source_lang", ""),
							 config_string(config, "target_lang", "")};

	return !marian_may_translate(declared, pair);
}

/*
 * The names of the models that translate, and in *likely of those that may offer this pair.
 * Opening a model can mean packing it, so most are ruled out by their small files.
 */
static List *
list_translators(LanguagePair pair, List **likely, Arena *arena)
{
	static FixedStatement statement = {
		.sql =
			"SELECT m.name, f.data FROM transformer.models m LEFT JOIN transformer.files f"
			" ON f.model OPERATOR(pg_catalog.=) m.name"
			" AND f.file OPERATOR(pg_catalog.=) 'tokenizer_config.json'"
			" AND m.family OPERATOR(pg_catalog.=) 'marian'"
			" WHERE m.config OPERATOR(pg_catalog.@@) '$.model_type like_regex "
			"\"^(marian|m2m_100)$\""
			" || exists($.task_specific_params.keyvalue() ? (@.key starts with \"translation_\"))'"
			" ORDER BY m.name"};
	MemoryContext caller = CurrentMemoryContext;
	List *names = NIL;

	SPI_connect();

	uint64 count = run_fixed_statement(&statement, NULL);

	MemoryContextSwitchTo(caller);
	for (uint64 i = 0; i < count; i++)
	{
		bool no_file;
		Datum file = SPI_getbinval(SPI_tuptable->vals[i], SPI_tuptable->tupdesc, 2, &no_file);

		names = lappend(names, SPI_getvalue(SPI_tuptable->vals[i], SPI_tuptable->tupdesc, 1));
		if (no_file || !declares_other_pair(file, pair, arena))
			*likely = lappend(*likely, llast(names));
	}
	SPI_finish();
	return names;
}

static const char *
joined_names(const List *names, Arena *arena)
{
	TextBuffer joined = {.arena = arena};
	const ListCell *cell;

	foreach(cell, names)
		buffer_printf(&joined, "%s%s", joined.size ? ", " : "", name_to_utf8(lfirst(cell)));
	return joined.data;
}

static _Noreturn void
fail_without_translator(const List *names, LanguagePair pair, Arena *arena)
{
	const char *hint = suggest_translator(pair, arena);

	if (names != NIL)
		hint = arena_printf(arena, "%s Name a loaded model to see its languages: %s.", hint,
							joined_names(names, arena));
	fail_with_hint(FAULT_ARGUMENT, hint, "no loaded model translates%s",
				   describe_pair(pair, arena));
}

/* The only model that offers the pair. Picking among several would change with each one loaded. */
static Translator
find_translator(LanguagePair pair, Arena *arena)
{
	List *likely = NIL;
	List *names = list_translators(pair, &likely, arena);
	List *fitting = NIL;
	const ListCell *cell;

	foreach(cell, likely)
	{
		Translator translator = translator_of(acquire_model(lfirst(cell), CurrentMemoryContext));

		if (translator.tokenizer && translates(&translator, pair, arena))
			fitting = lappend(fitting, lfirst(cell));
	}
	if (list_length(fitting) > 1)
		fail_with_hint(
			FAULT_ARGUMENT,
			arena_printf(arena, "Pass one of them as model, or set transformer.text_model: %s.",
						 joined_names(fitting, arena)),
			"%d loaded models translate%s", list_length(fitting), describe_pair(pair, arena));

	/* A lone translator says best what is wrong with the pair, or with itself. */
	if (fitting == NIL && list_length(names) != 1)
		fail_without_translator(names, pair, arena);

	NullableDatum name = {CStringGetTextDatum(linitial(fitting ? fitting : names)), false};

	return translator_of(acquire_text_model(name, true, CurrentMemoryContext));
}

static void
warn_of_limit(const Translation *texts, int count, bool own_limit)
{
	int cut_short = 0;

	for (int i = 0; i < count; i++)
		cut_short += texts[i].cut_short;
	if (cut_short > 0)
		ereport(WARNING,
				errmsg_plural("%d translation reached the limit of tokens and was cut short",
							  "%d translations reached the limit of tokens and were cut short",
							  cut_short, cut_short),
				own_limit
					? errhint("Raise max_tokens, or leave it out.")
					: errhint("The model may be repeating itself. Check the source language."));
}

static void
answer_calls(const Translator *translator, const TranslationOptions *options, TextCall *calls,
			 int count, Run *run)
{
	Translation *texts = palloc(count * sizeof(Translation));
	size_t memory = run->memory;

	for (int i = 0; i < count; i++)
	{
		texts[i].source = text_to_utf8(DatumGetTextPP(calls[i].arguments[TRANSLATE_INPUT].value));
		memory += NOTES_PER_BYTE * texts[i].source.size;
	}
	translate_texts(translator, options, texts, count, run,
					context_arena(CurrentMemoryContext, memory));
	for (int i = 0; i < count; i++)
		calls[i].result = utf8_to_text(texts[i].result);
	warn_of_limit(texts, count, options->max_tokens > 0);
}

static void
translate_calls(TextCall *calls, int count)
{
	const NullableDatum *arguments = calls[0].arguments;
	LanguagePair pair = {language_option(arguments[TRANSLATE_SOURCE]),
						 language_option(arguments[TRANSLATE_TARGET])};
	TranslationOptions options = {
		.beams = int_option(arguments[TRANSLATE_BEAMS], "beams", 1, 0),
		.max_tokens = int_option(arguments[TRANSLATE_MAX_TOKENS], "max_tokens", 1, 0),
		.split =
			arguments[TRANSLATE_SPLIT].isnull || DatumGetBool(arguments[TRANSLATE_SPLIT].value),
	};
	Run run = session_run(CurrentMemoryContext);
	Translator translator = {0};

	check_translation_options(&options);
	if (!arguments[TRANSLATE_MODEL].isnull || settings.text_model[0])
		translator = translator_of(
			acquire_text_model(arguments[TRANSLATE_MODEL], true, CurrentMemoryContext));
	if (is_same_language(pair))
	{
		for (int i = 0; i < count; i++)
			calls[i].result = DatumGetTextP(calls[i].arguments[TRANSLATE_INPUT].value);
		return;
	}
	if (!translator.model)
		translator = find_translator(pair, run.arena);
	options.direction = direction_for(&translator, pair, run.arena);
	answer_calls(&translator, &options, calls, count, &run);
}

const TextOperation translation = {.run = translate_calls};

PG_FUNCTION_INFO_V1(transformer_translate);
Datum
transformer_translate(PG_FUNCTION_ARGS)
{
	return text_form_scalar(fcinfo, &translation);
}

PG_FUNCTION_INFO_V1(transformer_translate_array);
Datum
transformer_translate_array(PG_FUNCTION_ARGS)
{
	return text_form_array(fcinfo, &translation);
}

PG_FUNCTION_INFO_V1(transformer_translate_window);
Datum
transformer_translate_window(PG_FUNCTION_ARGS)
{
	return text_form_window(fcinfo, &translation);
}
