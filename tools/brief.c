/*
 * Prints synthetic cases with their briefings, one JSON object a line, for tools/builtin.py.
 *   brief COUNT SEED
 * A missing value is null. Steps whose actual is missing are left out.
 */
#include <stdio.h>
#include <stdlib.h>

#include "format/config.h"
#include "series/briefing.h"
#include "train/synthetic.h"

/* JSON has no infinity. */
#define UNBOUNDED 1e30

static json_t *
floats(const float *values, int count)
{
	json_t *array = json_array();

	for (int i = 0; i < count; i++)
		json_array_append_new(array, json_real(values[i]));
	return array;
}

static json_t *
doubles(const double *values, int count)
{
	json_t *array = json_array();

	for (int i = 0; i < count; i++)
		json_array_append_new(array, isnan(values[i]) ? json_null() : json_real(values[i]));
	return array;
}

static json_t *
step_json(const StepBrief *step, double actual)
{
	return json_pack("{s:i, s:i, s:f, s:f, s:f, s:o, s:o, s:o, s:[o, o, o]}", "step", step->step,
					 "span", step->span, "actual", actual, "blend", step->blend, "scale",
					 step->scale, "inputs", floats(step->inputs, STEP_WIDTH), "departures",
					 floats(step->departures, GUIDES), "trends", floats(step->trends, TRENDS),
					 "penalties", floats(step->penalties[0], GUIDES),
					 floats(step->penalties[1], GUIDES), floats(step->penalties[2], GUIDES));
}

static json_t *
briefing_json(const ForecastCase *item, const Briefing *briefing)
{
	const Standard *standard = &briefing->standard;
	json_t *patches = json_array(), *places = json_array(), *spans = json_array();
	json_t *steps = json_array();

	for (int i = 0; i < briefing->patch_count; i++)
	{
		json_array_append_new(patches, floats(briefing->patches[i], PATCH_WIDTH));
		json_array_append_new(places, json_integer(briefing->patch_places[i]));
	}
	for (int i = 0; i < briefing->span_count; i++)
		json_array_append_new(spans, floats(briefing->spans[i], SPAN_WIDTH));
	for (const StepBrief *step = briefing->steps; step < briefing->steps + briefing->step_count;
		 step++)
		json_array_append_new(steps, step_json(step, item->actuals[step->step]));
	return json_pack(
		"{s:o, s:o, s:i, s:f, s:f, s:f, s:f, s:o, s:o, s:o, s:o, s:o}", "values",
		doubles(item->values, item->length), "periods", doubles(item->periods, MAX_PERIODS),
		"horizon", item->horizon, "centre", standard->centre, "spread", standard->spread, "floor",
		fmax(standard->floor, -UNBOUNDED), "ceiling", fmin(standard->ceiling, UNBOUNDED), "summary",
		floats(briefing->summary, SUMMARY_WIDTH), "patches", patches, "patch_places", places,
		"spans", spans, "steps", steps);
}

int
main(int count, char **arguments)
{
	if (count != 3)
		fail(FAULT_ARGUMENT, "usage: brief COUNT SEED");

	Arena *arena = arena_create(NO_LIMIT);
	Random random = {strtoull(arguments[2], NULL, 10)};

	for (long left = strtol(arguments[1], NULL, 10); left > 0;)
	{
		ArenaMark mark = arena_mark(arena);
		ForecastCase item = synthetic_case(&random, arena);

		if (history_varies(item.values, item.length))
		{
			Briefing briefing;

			brief_case(&item, &briefing, arena);

			json_t *line = briefing_json(&item, &briefing);

			json_dumpf(line, stdout, JSON_COMPACT);
			putchar('\n');
			json_decref(line);
			left--;
		}
		arena_release(arena, mark);
	}
	arena_destroy(arena);
	return 0;
}
