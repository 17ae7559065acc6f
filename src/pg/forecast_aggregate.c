/* forecast(time, value [, horizon [, model or options]]) as an aggregate and a window function. */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "pg/forecast_queue.h"
#include "pg/numbers.h"
#include "pg/result_row.h"
#include "pg/row_set.h"
#include "pg/times.h"

enum
{
	ARGUMENT_STATE,
	ARGUMENT_TIME,
	ARGUMENT_VALUE,
	ARGUMENT_HORIZON,
	ARGUMENT_CHOICE, /* the model's name, or options */
};

typedef struct Accumulator
{
	ForecastOptions *options;
	RowFormat format;
	RowSet *rows;
	Oid time_type;
	Oid value_type;
	NullableDatum choice;
} Accumulator;

static Oid
argument_type(FunctionCallInfo fcinfo, int position)
{
	return getBaseType(get_fn_expr_argtype(fcinfo->flinfo, position));
}

static int
horizon_of(FunctionCallInfo fcinfo)
{
	if (PG_NARGS() <= ARGUMENT_HORIZON)
		return 1;
	if (PG_ARGISNULL(ARGUMENT_HORIZON))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("horizon must not be NULL"));
	return PG_GETARG_INT32(ARGUMENT_HORIZON);
}

static NullableDatum
choice_of(FunctionCallInfo fcinfo)
{
	return PG_NARGS() > ARGUMENT_CHOICE ? fcinfo->args[ARGUMENT_CHOICE] : (NullableDatum){0, true};
}

static Accumulator *
new_group(FunctionCallInfo fcinfo)
{
	Accumulator *group = palloc(sizeof(Accumulator));
	NullableDatum choice = choice_of(fcinfo);
	bool has_options = !choice.isnull && argument_type(fcinfo, ARGUMENT_CHOICE) == JSONBOID;
	TimeKind kind;

	group->time_type = argument_type(fcinfo, ARGUMENT_TIME);
	group->value_type = argument_type(fcinfo, ARGUMENT_VALUE);
	if (!time_kind_of(group->time_type, &kind) || !is_number_type(group->value_type))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the aggregate forecast takes a time and a number, not %s and %s",
					   format_type_be(group->time_type), format_type_be(group->value_type)),
				errhint("A time is a date, a timestamp, a timestamptz or an integer."));
	if (!choice.isnull)
		choice.value = PointerGetDatum(PG_DETOAST_DATUM_COPY(choice.value));
	group->choice = choice;
	group->options = options_from_json(has_options ? choice.value : 0, horizon_of(fcinfo));
	if (!choice.isnull && !has_options)
		group->options->model_name = TextDatumGetCString(choice.value);
	set_time_kind(group->options, kind);
	group->format = row_format(group->options, 0);
	group->rows = new_row_set(&group->format);
	return group;
}

static void
check_constant(const Accumulator *group, FunctionCallInfo fcinfo)
{
	NullableDatum choice = choice_of(fcinfo);

	if (horizon_of(fcinfo) != group->options->rules.horizon ||
		choice.isnull != group->choice.isnull ||
		(!choice.isnull && !datum_image_eq(choice.value, group->choice.value, false, -1)))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the horizon, model and options must be the same for all rows of a series"));
}

PG_FUNCTION_INFO_V1(transformer_forecast_add);

Datum
transformer_forecast_add(PG_FUNCTION_ARGS)
{
	Accumulator *group =
		PG_ARGISNULL(ARGUMENT_STATE) ? NULL : (Accumulator *) PG_GETARG_POINTER(ARGUMENT_STATE);
	MemoryContext lasting;

	if (!AggCheckCallContext(fcinfo, &lasting))
		elog(ERROR, "forecast_add was called outside an aggregate");
	if (group)
		check_constant(group, fcinfo);
	else
	{
		MemoryContext caller = MemoryContextSwitchTo(lasting);

		group = new_group(fcinfo);
		MemoryContextSwitchTo(caller);
	}
	if (!PG_ARGISNULL(ARGUMENT_TIME))
	{
		double value = PG_ARGISNULL(ARGUMENT_VALUE)
						   ? NAN
						   : number_from_datum(PG_GETARG_DATUM(ARGUMENT_VALUE), group->value_type);

		add_row(&group->rows, &group->format,
				time_from_datum(PG_GETARG_DATUM(ARGUMENT_TIME), group->time_type), &value);
	}
	PG_RETURN_POINTER(group);
}

typedef struct Medians
{
	double *values;
	bool found;
} Medians;

static void
take_medians(const Forecast *forecast, void *state)
{
	const Outlook *outlook = &forecast->outlook;
	Medians *medians = state;

	if (outlook->duplicates && outlook->problem)
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION), errmsg("%s", outlook->problem),
				errhint("In the aggregate, GROUP BY the id columns, or give options such as "
						"jsonb '{\"agg\": \"avg\"}' after the horizon."));
	medians->found = !outlook->problem;
	for (int step = 0; step < outlook->steps && medians->found; step++)
		medians->values[step] = forecast->quantiles[step * AT_EXTRA + AT_MEDIAN];
}

/* Returns NULL if there is no forecast. A window goes on adding rows afterwards. */
static double *
forecast_group(const Accumulator *group)
{
	ForecastOptions options = *group->options;
	Medians medians = {palloc(options.rules.horizon * sizeof(double)), false};
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "forecast", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	KeyedSeries series = {.rows = row_set_series(group->rows, &group->format)};

	options.level = NAN;
	choose_forecaster(&options);
	bind_time_kind(&options, options.rules.timing.kind);

	ForecastQueue *queue = begin_forecasts(&options, take_medians, &medians);

	queue_forecast(queue, &series, END_OF_TIME);
	finish_forecasts(queue);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
	return medians.found ? medians.values : NULL;
}

PG_FUNCTION_INFO_V1(transformer_forecast_next);

Datum
transformer_forecast_next(PG_FUNCTION_ARGS)
{
	const double *medians = forecast_group((Accumulator *) PG_GETARG_POINTER(ARGUMENT_STATE));

	if (!medians)
		PG_RETURN_NULL();
	PG_RETURN_FLOAT8(medians[0]);
}

PG_FUNCTION_INFO_V1(transformer_forecast_medians);

Datum
transformer_forecast_medians(PG_FUNCTION_ARGS)
{
	const Accumulator *group = (Accumulator *) PG_GETARG_POINTER(ARGUMENT_STATE);
	const double *medians = forecast_group(group);

	if (!medians)
		PG_RETURN_NULL();
	return float_array(medians, group->options->rules.horizon);
}
