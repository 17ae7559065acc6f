/* Forecasts the groups or window frames of the aggregate forecast(), any number at a time. */
#ifndef PG_FORECAST_GROUPS_H
#define PG_FORECAST_GROUPS_H

#include "pg/forecast_options.h"

/* The aggregate's arguments that hold for a whole group. */
typedef struct GroupRequest
{
	TimeKind kind;
	int horizon;
	NullableDatum choice; /* the model's name, or options */
	bool has_options;
} GroupRequest;

bool same_request(const GroupRequest *a, const GroupRequest *b);

/* Copies the request's choice into the current memory context, and checks it there. */
ForecastOptions *keep_request(GroupRequest *request);

/* It lives in the current memory context. */
typedef struct GroupForecasts GroupForecasts;
GroupForecasts *begin_group_forecasts(void);

/* Returns the group's number, from 0. Its rows are not needed afterwards. */
int add_group(GroupForecasts *groups, const GroupRequest *request, const Series *rows);

/* What the results so far will take. */
size_t group_result_bytes(const GroupForecasts *groups);

/* Returns how many groups there are. */
int finish_groups(GroupForecasts *groups);

/* Then: a group's medians as a float8[], or the first as a float8. NULL if it has no forecast. */
NullableDatum group_result(const GroupForecasts *groups, int number, Oid type);

#endif
