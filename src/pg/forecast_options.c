#include "postgres.h"

#include <math.h>

#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "pg/forecast_options.h"
#include "pg/host.h"
#include "pg/source_columns.h"
#include "pg/times.h"

#define DEFAULT_HORIZON 10
#define DEFAULT_LEVEL 0.8
#define MAX_COVARIATES 256
#define MAX_FREQUENCY_YEARS 100

/* A model's levels may have been stored as float4. */
#define LEVEL_TOLERANCE 1e-6

#define REJECT(...) ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), __VA_ARGS__)

typedef struct Arguments
{
	char **names; /* an unnamed argument's is NULL */
	const NullableDatum *values;
	int count;
} Arguments;

static Arguments
arguments_of(FunctionCallInfo fcinfo)
{
	HeapTuple function = SearchSysCache1(PROCOID, ObjectIdGetDatum(fcinfo->flinfo->fn_oid));
	bool no_names, no_modes;

	if (!HeapTupleIsValid(function))
		elog(ERROR, "cache lookup failed for function %u", fcinfo->flinfo->fn_oid);

	Datum names = SysCacheGetAttr(PROCOID, function, Anum_pg_proc_proargnames, &no_names);
	Datum modes = SysCacheGetAttr(PROCOID, function, Anum_pg_proc_proargmodes, &no_modes);
	Arguments arguments = {.values = fcinfo->args};

	arguments.count =
		get_func_input_arg_names(no_names ? 0 : names, no_modes ? 0 : modes, &arguments.names);
	ReleaseSysCache(function);
	return arguments;
}

static int
position_of(const Arguments *arguments, const char *name)
{
	for (int i = 0; i < arguments->count; i++)
		if (arguments->names[i] && strcmp(arguments->names[i], name) == 0)
			return i;
	return -1;
}

static bool
find_argument(const Arguments *arguments, const char *name, Datum *value)
{
	int position = position_of(arguments, name);

	if (position < 0 || arguments->values[position].isnull)
		return false;
	*value = arguments->values[position].value;
	return true;
}

bool
named_argument(FunctionCallInfo fcinfo, const char *name, Datum *value)
{
	Arguments arguments = arguments_of(fcinfo);

	return find_argument(&arguments, name, value);
}

static int
checked_count(const char *name, int count, int limit)
{
	if (count < 1 || count > limit)
		ereport(
			ERROR,
			errcode(count < 1 ? ERRCODE_INVALID_PARAMETER_VALUE : ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("%s must be from 1 to %d, not %d", name, limit, count));
	return count;
}

int
count_argument(FunctionCallInfo fcinfo, const char *name, int otherwise, int limit)
{
	Datum value;

	return named_argument(fcinfo, name, &value) ? checked_count(name, DatumGetInt32(value), limit)
												: otherwise;
}

static char *
text_argument(const Arguments *arguments, const char *name)
{
	Datum value;

	return find_argument(arguments, name, &value) ? TextDatumGetCString(value) : NULL;
}

static double
number_argument(const Arguments *arguments, const char *name, double otherwise)
{
	Datum value;

	if (!find_argument(arguments, name, &value))
		return otherwise;
	if (isnan(DatumGetFloat8(value)))
		REJECT(errmsg("%s must not be NaN", name));
	return DatumGetFloat8(value);
}

/* Returns the number of elements, or -1 for NULL. */
static int
array_argument(const Arguments *arguments, const char *name, Datum **elements)
{
	Datum value;
	int16 length;
	bool by_value;
	char alignment;
	int count;

	if (!find_argument(arguments, name, &value))
		return -1;

	ArrayType *array = DatumGetArrayTypeP(value);

	if (array_contains_nulls(array))
		REJECT(errmsg("%s must not contain NULL", name));
	get_typlenbyvalalign(ARR_ELEMTYPE(array), &length, &by_value, &alignment);
	deconstruct_array(array, ARR_ELEMTYPE(array), length, by_value, alignment, elements, NULL,
					  &count);
	return count;
}

static List *
names_argument(const Arguments *arguments, const char *name, int limit)
{
	Datum *elements = NULL;
	int count = array_argument(arguments, name, &elements);
	List *names = NIL;

	if (count > limit)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("%s has %d columns, but the limit is %d", name, count, limit));
	for (int i = 0; i < count; i++)
		names = lappend(names, TextDatumGetCString(elements[i]));
	return names;
}

static void
read_levels(ForecastOptions *options, const Arguments *arguments)
{
	Datum *elements = NULL;
	int count = array_argument(arguments, "quantiles", &elements);

	options->level = number_argument(arguments, "level", DEFAULT_LEVEL);
	if (options->level <= 0 || options->level >= 1)
		REJECT(errmsg("level must be between 0 and 1, not %g", options->level),
			   errhint("A band that covers 80%% is level => 0.8."));
	if (count > MAX_LEVELS - AT_EXTRA)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("%d quantiles were asked for, but the limit is %d", count,
					   MAX_LEVELS - AT_EXTRA));
	options->quantile_count = count;
	options->quantiles = palloc(Max(count, 0) * sizeof(double));
	for (int i = 0; i < count; i++)
		options->quantiles[i] = DatumGetFloat8(elements[i]);
}

static Frequency
read_frequency(const Arguments *arguments)
{
	Datum value;

	if (!find_argument(arguments, "frequency", &value))
		return (Frequency){0};

	const Interval *interval = DatumGetIntervalP(value);
	double days = interval->day + (double) interval->time / ONE_DAY;
	double years = interval->month / 12.0 + Max(fabs((double) interval->day), days) / DAYS_PER_YEAR;

	if (interval->month && (interval->day || interval->time))
		REJECT(errmsg("frequency cannot mix months with days or hours"));
	if ((days <= 0 && interval->month <= 0) || years > MAX_FREQUENCY_YEARS)
		REJECT(errmsg("frequency must be positive and at most %d years", MAX_FREQUENCY_YEARS));
	return (Frequency){interval->month, interval->day * ONE_DAY + interval->time};
}

static Aggregation
read_aggregation(const Arguments *arguments)
{
	static const char *const names[] = {[AGG_LAST] = "last",
										[AGG_AVG] = "avg",
										[AGG_SUM] = "sum",
										[AGG_MIN] = "min",
										[AGG_MAX] = "max"};
	const char *name = text_argument(arguments, "agg");

	if (!name)
		return AGG_NONE;
	for (Aggregation agg = AGG_LAST; agg <= AGG_MAX; agg++)
		if (pg_strcasecmp(name, names[agg]) == 0)
			return agg;
	REJECT(errmsg("agg \"%s\" is not known", name), errhint("Use last, avg, sum, min or max."));
}

static Rules
read_rules(const Arguments *arguments)
{
	Datum value;
	Rules rules = {
		.timing.zone = find_zone(text_argument(arguments, "timezone")),
		.timing.frequency = read_frequency(arguments),
		.timing.agg = read_aggregation(arguments),
		.timing.other_zone = summer_time_zone,
		.horizon = DEFAULT_HORIZON,
		.until = END_OF_TIME,
		.max_steps = ROWS_CONSIDERED,
		.min_points = 1,
		.min_value = number_argument(arguments, "min_value", NAN),
		.max_value = number_argument(arguments, "max_value", INFINITY),
	};

	if (find_argument(arguments, "horizon", &value))
		rules.horizon = checked_count("horizon", DatumGetInt32(value), MAX_HORIZON);
	else if (position_of(arguments, "horizon") >= 0 && !find_argument(arguments, "until", &value))
		REJECT(errmsg("horizon must not be NULL"));
	if (find_argument(arguments, "context", &value))
	{
		rules.max_points = DatumGetInt32(value);
		if (rules.max_points < 1)
			REJECT(errmsg("context must be at least 1, not %d", rules.max_points));
	}
	if (rules.min_value > rules.max_value || rules.min_value == INFINITY ||
		rules.max_value == -INFINITY)
		REJECT(errmsg("min_value and max_value leave no value between them"));
	return rules;
}

static ForecastOptions *
read_options(const Arguments *arguments)
{
	ForecastOptions *options = palloc(sizeof(ForecastOptions));
	Datum until;

	*options = (ForecastOptions){
		.source = text_argument(arguments, "source"),
		.time_col = text_argument(arguments, "time_col"),
		.value_col = text_argument(arguments, "value_col"),
		.id_cols = names_argument(arguments, "id_cols", INDEX_MAX_KEYS),
		.past_cols = names_argument(arguments, "past_cols", MAX_COVARIATES),
		.known_cols = names_argument(arguments, "known_cols", MAX_COVARIATES),
		.model_name = text_argument(arguments, "model"),
		.calendar = text_argument(arguments, "calendar"),
		.until_instant = END_OF_TIME,
		.rules = read_rules(arguments),
		.as_of = END_OF_TIME,
	};
	if (!options->model_name)
		options->model_name = pstrdup(settings.forecast_model);
	if (!options->source && position_of(arguments, "source") >= 0)
		REJECT(errmsg("source must not be NULL"));
	if (find_argument(arguments, "until", &until))
	{
		options->until_instant = DatumGetTimestampTz(until);
		if (TIMESTAMP_NOT_FINITE(options->until_instant))
			REJECT(errmsg("until must be finite"));
	}
	read_levels(options, arguments);
	return options;
}

ForecastOptions *
read_forecast_options(FunctionCallInfo fcinfo)
{
	Arguments arguments = arguments_of(fcinfo);
	ForecastOptions *options = read_options(&arguments);

	if (find_argument(&arguments, "as_of", &options->as_of_value))
		options->as_of_type = get_fn_expr_argtype(fcinfo->flinfo, position_of(&arguments, "as_of"));
	return options;
}

static Datum
parse_json_option(JsonbValue *value, Oid type)
{
	Oid input, parameter;
	char *text = value->type == jbvString
					 ? pnstrdup(value->val.string.val, value->val.string.len)
					 : JsonbToCString(NULL, &JsonbValueToJsonb(value)->root, 0);

	getTypeInputInfo(type, &input, &parameter);
	return OidInputFunctionCall(input, text, parameter, -1);
}

ForecastOptions *
options_from_json(Datum object, int horizon)
{
	static char *names[] = {"model",   "frequency", "agg",		"timezone",
							"context", "min_value", "max_value"};
	static const Oid types[] = {TEXTOID, INTERVALOID, TEXTOID,	TEXTOID,
								INT4OID, FLOAT8OID,	  FLOAT8OID};
	NullableDatum values[COUNT_OF(names)];
	Arguments arguments = {names, values, object ? COUNT_OF(names) : 0};
	Jsonb *json = object ? DatumGetJsonbP(object) : NULL;
	uint32 found = 0;

	for (int i = 0; i < arguments.count && JB_ROOT_IS_OBJECT(json); i++)
	{
		JsonbValue *value =
			getKeyJsonValueFromContainer(&json->root, names[i], (int) strlen(names[i]), NULL);

		found += value != NULL;
		values[i].isnull = !value || value->type == jbvNull;
		values[i].value = values[i].isnull ? 0 : parse_json_option(value, types[i]);
	}
	if (json && (!JB_ROOT_IS_OBJECT(json) || found != JB_ROOT_COUNT(json)))
		REJECT(errmsg("the aggregate does not take the options %s",
					  JsonbToCString(NULL, &json->root, 0)),
			   errhint("Give an object with any of model, frequency, agg, timezone, context, "
					   "min_value and max_value."));

	ForecastOptions *options = read_options(&arguments);

	options->rules.horizon = checked_count("horizon", horizon, MAX_HORIZON);
	return options;
}

static void
choose_levels(ForecastOptions *options, const Forecaster *forecaster)
{
	double least = forecaster->levels[0];
	double most = forecaster->levels[forecaster->level_count - 1];
	double widest = 1 - 2 * Max(least, 1 - most);

	if (isnan(options->level))
		options->level = widest;
	if (options->level > widest + LEVEL_TOLERANCE)
		REJECT(errmsg("model \"%s\" cannot give a band of level %g: its widest is %g",
					  options->model_name, options->level, widest),
			   errhint("Its quantiles range from %g to %g.", least, most));

	/* Rounded, so that the band of level 0.8 is exactly the quantiles 0.1 and 0.9. */
	options->levels[AT_MEDIAN] = 0.5;
	options->levels[AT_LOWER] = rint((1 - options->level) / 2 * 1e12) / 1e12;
	options->levels[AT_UPPER] = rint((1 + options->level) / 2 * 1e12) / 1e12;
	options->level_count = AT_EXTRA;
	for (int i = 0; i < options->quantile_count; i++)
	{
		double level = options->quantiles[i];

		if (!(level >= least - LEVEL_TOLERANCE && level <= most + LEVEL_TOLERANCE))
			REJECT(errmsg("model \"%s\" cannot give quantile %g: its range is %g to %g",
						  options->model_name, level, least, most));
		options->levels[options->level_count++] = level;
	}
	for (int i = 0; i < options->level_count; i++)
		options->levels[i] = Max(least, Min(options->levels[i], most));
}

void
choose_forecaster(ForecastOptions *options)
{
	options->model = acquire_model(options->model_name, CurrentMemoryContext);

	const Forecaster *forecaster = options->model->model->forecaster;

	if (!forecaster)
		REJECT(errmsg("model \"%s\" is for text, and cannot forecast", options->model_name),
			   errhint("transformer.models lists each model's task."));
	if ((options->past_cols && !forecaster->past_covariates) ||
		(options->known_cols && !forecaster->known_covariates))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("model \"%s\" cannot use %s", options->model_name,
				   options->past_cols && !forecaster->past_covariates ? "past_cols" : "known_cols"),
			errhint("Chronos-2 takes both past_cols and known_cols."));
	choose_levels(options, forecaster);
	options->rules.max_steps = Min(forecaster->context, ROWS_CONSIDERED - 1);
	options->rules.min_points = forecaster->min_points;
}

void
set_time_kind(ForecastOptions *options, TimeKind kind)
{
	Frequency frequency = options->rules.timing.frequency;

	if (kind == TIME_INTEGER && (frequency.months || frequency.span))
		REJECT(errmsg("frequency is an interval, but the times are integers"),
			   errhint("Their step is inferred. to_timestamp() converts seconds since 1970."));
	if (kind == TIME_DATE && frequency.span % ONE_DAY != 0)
		REJECT(errmsg("frequency must be whole days or months, because the times are dates"));
	options->rules.timing.kind = kind;
}

void
bind_time_kind(ForecastOptions *options, TimeKind kind)
{
	Rules *rules = &options->rules;

	set_time_kind(options, kind);
	rules->scratch = context_arena(CurrentMemoryContext, NO_LIMIT);
	if (OidIsValid(options->as_of_type))
		options->as_of =
			convert_time(&rules->timing, options->as_of_value, options->as_of_type, "as_of");
	if (options->until_instant != END_OF_TIME)
		rules->until = Min(TIME_LIMIT,
						   convert_time(&rules->timing, TimestampTzGetDatum(options->until_instant),
										TIMESTAMPTZOID, "until"));
	if (options->calendar)
		rules->timing.calendar = read_calendar(options->calendar, &rules->timing);
}
