/* Spells out, when a job is defined, all that its source leaves to the session or to inference. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "parser/analyze.h"
#include "parser/parser.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/ruleutils.h"

#include "pg/result_row.h"
#include "pg/source_columns.h"

PG_FUNCTION_INFO_V1(transformer_qualified_source);
PG_FUNCTION_INFO_V1(transformer_source_columns);

/* As pg_dump writes a view: names and constants then mean the same under any settings. */
static char *
portable_query(const char *sql)
{
	static const char *const portable[][2] = {{"search_path", "pg_catalog"},
											  {"datestyle", "ISO"},
											  {"intervalstyle", "postgres"},
											  {"extra_float_digits", "3"}};
	RawStmt *statement = linitial(raw_parser(sql, RAW_PARSE_DEFAULT));
	Query *query = parse_analyze_fixedparams(statement, sql, NULL, 0, NULL);
	int nest_level = NewGUCNestLevel();

	for (int i = 0; i < COUNT_OF(portable); i++)
		set_config_option(portable[i][0], portable[i][1], PGC_USERSET, PGC_S_SESSION,
						  GUC_ACTION_SAVE, true, 0, false);

	char *portable_sql = pg_get_querydef(query, false);

	AtEOXact_GUC(false, nest_level);
	return psprintf("(%s)", portable_sql + strspn(portable_sql, " "));
}

Datum
transformer_qualified_source(PG_FUNCTION_ARGS)
{
	SourceQuery source = describe_source(text_to_cstring(PG_GETARG_TEXT_PP(0)),
										 text_to_cstring(PG_GETARG_TEXT_PP(1)));

	PG_RETURN_TEXT_P(
		cstring_to_text(OidIsValid(source.relation) ? source.from : portable_query(source.from)));
}

static ArrayBuildState *
add_name(ArrayBuildState *names, const char *name)
{
	return accumArrayResult(names, CStringGetTextDatum(name), false, TEXTOID, CurrentMemoryContext);
}

static void
put_names(ResultRow *row, ArrayBuildState *names)
{
	put_datum(row, names ? makeArrayResult(names, CurrentMemoryContext) : 0, !names);
}

Datum
transformer_source_columns(PG_FUNCTION_ARGS)
{
	ForecastOptions *options = read_forecast_options(fcinfo);
	SourceQuery source = describe_source(options->source, "source");
	SourceColumns columns = choose_columns(&source, options);
	ArrayBuildState *ids = NULL, *past = NULL, *known = NULL;
	ResultRow row = {0};

	for (int i = 0; i < columns.ids->natts; i++)
		ids = add_name(ids, NameStr(TupleDescAttr(columns.ids, i)->attname));
	for (int i = 0; i < columns.covariate_count; i++)
		if (columns.covariates[i].known)
			known = add_name(known, columns.covariates[i].name);
		else
			past = add_name(past, columns.covariates[i].name);
	put_text(&row, columns.time_name);
	put_text(&row, columns.value_name);
	put_names(&row, ids);
	put_names(&row, past);
	put_names(&row, known);
	InitMaterializedSRF(fcinfo, 0);
	emit_row((ReturnSetInfo *) fcinfo->resultinfo, &row);
	return 0;
}
