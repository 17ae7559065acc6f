/* forecast(time, value [, horizon [, model or options]]) as an aggregate and a window function. */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "pg/numbers.h"
#include "pg/read_ahead.h"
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
	GroupRequest request;
	RowFormat format;
	RowSet *rows;
	Oid time_type;
	Oid value_type;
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
	group->request = (GroupRequest){kind, horizon_of(fcinfo), choice, has_options};
	group->format = row_format(keep_request(&group->request), 0);
	group->rows = new_row_set(&group->format);
	return group;
}

static void
check_constant(const Accumulator *group, FunctionCallInfo fcinfo)
{
	GroupRequest request = group->request;

	request.horizon = horizon_of(fcinfo);
	request.choice = choice_of(fcinfo);
	if (!same_request(&request, &group->request))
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

/* A window goes on adding rows afterwards. */
static Datum
forecast_group(FunctionCallInfo fcinfo, Oid type)
{
	const Accumulator *group = (Accumulator *) PG_GETARG_POINTER(ARGUMENT_STATE);
	Tickets *tickets = tickets_for((PlanState *) fcinfo->context);
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "forecast", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	Series rows = row_set_series(group->rows, &group->format);
	GroupForecasts *alone = tickets ? NULL : begin_group_forecasts();
	NullableDatum result = {0};

	MemoryContextSwitchTo(caller);
	if (tickets)
		result.value = issue_ticket(tickets, &group->request, &rows, type);
	else
	{
		add_group(alone, &group->request, &rows);
		finish_groups(alone);
		result = group_result(alone, 0, type);
	}
	MemoryContextDelete(memory);
	fcinfo->isnull = result.isnull;
	return result.value;
}

PG_FUNCTION_INFO_V1(transformer_forecast_next);

Datum
transformer_forecast_next(PG_FUNCTION_ARGS)
{
	return forecast_group(fcinfo, FLOAT8OID);
}

PG_FUNCTION_INFO_V1(transformer_forecast_medians);

Datum
transformer_forecast_medians(PG_FUNCTION_ARGS)
{
	return forecast_group(fcinfo, FLOAT8ARRAYOID);
}
