#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "pg/forecast_groups.h"
#include "pg/forecast_queue.h"
#include "pg/result_row.h"

/* Each open queue holds a model and a batch of histories. */
#define MOST_QUEUES 4

typedef struct Medians
{
	bool found;
	int count;
	double values[FLEXIBLE_ARRAY_MEMBER];
} Medians;

struct GroupForecasts
{
	MemoryContext memory;
	List *results; /* of Medians */
	size_t result_bytes;

	/* One queue for each kind of request. */
	MemoryContext queue_memory;
	GroupRequest requests[MOST_QUEUES];
	ForecastQueue *queues[MOST_QUEUES];
	int queue_count;
};

bool
same_request(const GroupRequest *a, const GroupRequest *b)
{
	return a->kind == b->kind && a->horizon == b->horizon && a->choice.isnull == b->choice.isnull &&
		   (a->choice.isnull || (a->has_options == b->has_options &&
								 datum_image_eq(a->choice.value, b->choice.value, false, -1)));
}

ForecastOptions *
keep_request(GroupRequest *request)
{
	Datum choice =
		request->choice.isnull ? 0 : PointerGetDatum(PG_DETOAST_DATUM_COPY(request->choice.value));
	ForecastOptions *options =
		options_from_json(request->has_options ? choice : 0, request->horizon);

	request->choice.value = choice;
	if (choice && !request->has_options)
		options->model_name = TextDatumGetCString(choice);
	set_time_kind(options, request->kind);
	return options;
}

GroupForecasts *
begin_group_forecasts(void)
{
	GroupForecasts *groups = palloc0(sizeof(GroupForecasts));

	groups->memory = CurrentMemoryContext;
	groups->queue_memory =
		AllocSetContextCreate(CurrentMemoryContext, "forecast groups", ALLOCSET_DEFAULT_SIZES);
	return groups;
}

static void
take_medians(const Forecast *forecast, void *state)
{
	const Outlook *outlook = &forecast->outlook;
	Medians *medians = forecast->note;

	if (outlook->duplicates && outlook->problem)
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION), errmsg("%s", outlook->problem),
				errhint("In the aggregate, GROUP BY the id columns, or give options such as "
						"jsonb '{\"agg\": \"avg\"}' after the horizon."));
	medians->found = !outlook->problem;
	for (int step = 0; step < outlook->steps && medians->found; step++)
		medians->values[step] = forecast->quantiles[step * AT_EXTRA + AT_MEDIAN];
}

static ForecastQueue *
queue_for(GroupForecasts *groups, const GroupRequest *request)
{
	for (int i = 0; i < groups->queue_count; i++)
		if (same_request(&groups->requests[i], request))
			return groups->queues[i];
	if (groups->queue_count == MOST_QUEUES)
		finish_groups(groups);

	MemoryContext caller = MemoryContextSwitchTo(groups->queue_memory);
	int added = groups->queue_count;

	groups->requests[added] = *request;

	ForecastOptions *options = keep_request(&groups->requests[added]);

	options->level = NAN;
	choose_forecaster(options);
	bind_time_kind(options, request->kind);
	groups->queues[groups->queue_count++] = begin_forecasts(options, take_medians, NULL);
	MemoryContextSwitchTo(caller);
	return groups->queues[added];
}

int
add_group(GroupForecasts *groups, const GroupRequest *request, const Series *rows)
{
	ForecastQueue *queue = queue_for(groups, request);
	MemoryContext caller = MemoryContextSwitchTo(groups->memory);
	size_t bytes = sizeof(Medians) + request->horizon * sizeof(double);
	Medians *medians = palloc(bytes);

	medians->count = request->horizon;
	groups->results = lappend(groups->results, medians);
	groups->result_bytes += bytes;
	MemoryContextSwitchTo(caller);
	queue_forecast(queue, &(KeyedSeries){.rows = *rows}, END_OF_TIME)->note = medians;
	return list_length(groups->results) - 1;
}

size_t
group_result_bytes(const GroupForecasts *groups)
{
	return groups->result_bytes;
}

int
finish_groups(GroupForecasts *groups)
{
	for (int i = 0; i < groups->queue_count; i++)
		finish_forecasts(groups->queues[i]);
	groups->queue_count = 0;
	MemoryContextReset(groups->queue_memory);
	return list_length(groups->results);
}

NullableDatum
group_result(const GroupForecasts *groups, int number, Oid type)
{
	const Medians *medians = list_nth(groups->results, number);

	if (!medians->found)
		return (NullableDatum){.isnull = true};
	return (NullableDatum){.value = type == FLOAT8OID
										? Float8GetDatum(medians->values[0])
										: float_array(medians->values, medians->count)};
}
