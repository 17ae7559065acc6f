/* forecast_plot: a chart of each series' recent history and forecast. */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "pg/forecast_queue.h"
#include "pg/host.h"
#include "pg/times.h"
#include "series/chart.h"

#define MAX_PANELS 1000
#define MAX_HISTORY 100000

/* By default the history is this long, or this many horizons if that is longer. */
#define USUAL_HISTORY 60
#define USUAL_HORIZONS 4

PG_FUNCTION_INFO_V1(transformer_forecast_plot);

typedef struct Plot
{
	const ForecastOptions *options;
	const char *value_name;
	int history; /* 0: the default */
	Chart chart;
} Plot;

static const char *
as_utf8(const char *string)
{
	return pg_server_to_any(string, (int) strlen(string), PG_UTF8);
}

static double *
quantile_path(const Forecast *forecast, int level_count, int at)
{
	double *path = palloc(sizeof(double) * forecast->outlook.steps);

	for (int i = 0; i < forecast->outlook.steps; i++)
		path[i] = forecast->quantiles[(size_t) i * level_count + at];
	return path;
}

static void
fill_panel(Panel *panel, const Plot *plot, const Forecast *forecast)
{
	const Outlook *outlook = &forecast->outlook;
	const Timing *timing = &plot->options->rules.timing;
	int wanted =
		plot->history ? plot->history : Max(USUAL_HISTORY, USUAL_HORIZONS * outlook->steps);
	int length = Min(wanted, outlook->item.length);
	int64 *times = palloc(sizeof(int64) * (length + outlook->steps));

	panel->is_clock = timing->kind != TIME_INTEGER;
	for (int i = 0; i < length + outlook->steps; i++)
	{
		times[i] = i < length ? slot_time(&outlook->grid, outlook->last_slot - length + 1 + i)
							  : outlook->times[i - length];
		if (panel->is_clock)
			times[i] = time_as_wall(timing, times[i]);
	}
	panel->length = length;
	panel->horizon = outlook->steps;
	panel->times = times;
	panel->history = outlook->item.values + outlook->item.length - length;
	panel->median = quantile_path(forecast, plot->options->level_count, AT_MEDIAN);
	panel->lower = quantile_path(forecast, plot->options->level_count, AT_LOWER);
	panel->upper = quantile_path(forecast, plot->options->level_count, AT_UPPER);
}

static void
add_panel(const Forecast *forecast, void *state)
{
	Plot *plot = state;
	const char *untitled = plot->options->id_cols ? "NULL" : plot->value_name;
	Panel panel = {.title = as_utf8(forecast->key.text ? forecast->key.text : untitled),
				   .problem = forecast->outlook.problem};

	if (!panel.problem)
		fill_panel(&panel, plot, forecast);
	chart_add_panel(&plot->chart, &panel);
}

Datum
transformer_forecast_plot(PG_FUNCTION_ARGS)
{
	ForecastOptions *options = read_forecast_options(fcinfo);
	Plot plot = {.options = options,
				 .history = count_argument(fcinfo, "history", 0, MAX_HISTORY),
				 .chart.panels.arena = session_run(CurrentMemoryContext).arena};

	choose_forecaster(options);

	SeriesReader *reader = open_series(options, 0);
	ForecastQueue *queue = begin_forecasts(options, add_panel, &plot);

	plot.value_name = pstrdup(series_columns(reader)->value_name);
	for (const KeyedSeries *series; (series = next_series(reader));)
	{
		if (series->key.number == MAX_PANELS)
			fail_with_hint(FAULT_LIMIT, "Choose some with a query as the source.",
						   "a plot can show at most %d series", MAX_PANELS);
		queue_forecast(queue, series, END_OF_TIME);
	}
	finish_forecasts(queue);
	close_series(reader);

	char *title = plot.chart.panel_count
					  ? psprintf("Forecast of %s by %s", plot.value_name, options->model->name)
					  : "The source has no rows";
	double level = options->levels[AT_UPPER] - options->levels[AT_LOWER];

	PG_RETURN_TEXT_P(utf8_to_text(chart_svg(&plot.chart, as_utf8(title), level)));
}
