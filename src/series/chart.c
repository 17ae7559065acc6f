/* The layout and the shapes of a forecast chart. Lengths are in pixels. */
#include "series/chart.h"

#include <math.h>
#include <string.h>

#include "base/svg.h"
#include "series/axis.h"

#define WIDTH 800
#define MARGIN 16
#define LEGEND_HEIGHT 32
#define TITLE_HEIGHT 26
#define PLOT_HEIGHT 190
#define AXIS_HEIGHT 34
#define LINE_HEIGHT 18
#define LEAST_LABEL_COLUMNS 6
#define TEXT_COLUMNS ((WIDTH - 2 * MARGIN) / SVG_CHARACTER_WIDTH)

#define ROUNDED " stroke-linejoin=\"round\" stroke-linecap=\"round\""
#define HISTORY_STYLE SVG_STROKE_INK " stroke-width=\"1.3\"" ROUNDED
#define MEDIAN_STYLE SVG_STROKE_ACCENT " stroke-width=\"2\"" ROUNDED
#define BAND_STYLE SVG_FILL_ACCENT " fill-opacity=\"0.28\""

/* Where a panel's steps and values fall. */
typedef struct Frame
{
	double left;
	double width;
	double top;
	int steps;
	ValueRange range;
} Frame;

static void
include_values(ValueRange *range, const double *values, int count)
{
	for (int i = 0; i < count; i++)
		if (isfinite(values[i]))
			*range = (ValueRange){fmin(range->low, values[i]), fmax(range->high, values[i])};
}

static ValueRange
panel_range(const Panel *panel)
{
	ValueRange range = {INFINITY, -INFINITY};

	include_values(&range, panel->history, panel->length);
	include_values(&range, panel->lower, panel->horizon);
	include_values(&range, panel->upper, panel->horizon);
	return padded_range(range);
}

static double
x_of_step(const Frame *frame, int step)
{
	return frame->left + frame->width * step / (frame->steps - 1);
}

static double
y_of_position(const Frame *frame, double position)
{
	return frame->top + PLOT_HEIGHT * (1 - position);
}

static void
append_point(TextBuffer *svg, char command, const Frame *frame, int step, double value)
{
	buffer_printf(svg, "%c%.1f %.1f", command, x_of_step(frame, step),
				  y_of_position(frame, position_in_range(frame->range, value)));
}

static void
draw_value_axis(TextBuffer *svg, const Frame *frame, const Axis *axis)
{
	for (int i = 0; i < axis->count; i++)
	{
		double y = y_of_position(frame, axis->ticks[i].position);

		buffer_printf(svg, "<path " SVG_STROKE_GRID " d=\"M%.1f %.1fh%.1f\"/>", frame->left, y,
					  frame->width);
		svg_label(svg,
				  (SvgLabel){.x = frame->left - 6,
							 .y = y + 4,
							 .attributes = SVG_FILL_MUTED " text-anchor=\"end\""},
				  axis->ticks[i].label);
	}
}

static void
draw_time_axis(TextBuffer *svg, const Frame *frame, const Panel *panel)
{
	int columns = (int) frame->width / SVG_CHARACTER_WIDTH;
	Axis axis = time_axis(panel->times, frame->steps, panel->is_clock, columns);

	for (int i = 0; i < axis.count; i++)
	{
		const Tick *tick = &axis.ticks[i];
		double x = frame->left + frame->width * tick->position;
		double half_width = (double) strlen(tick->label) * SVG_CHARACTER_WIDTH / 2;

		buffer_printf(svg, "<path " SVG_STROKE_GRID " d=\"M%.1f %.1fv%d\"/>", x, frame->top,
					  PLOT_HEIGHT + 4);
		svg_label(svg,
				  (SvgLabel){.x = fmin(fmax(x, half_width + 4), WIDTH - half_width - 4),
							 .y = frame->top + PLOT_HEIGHT + LINE_HEIGHT,
							 .attributes = SVG_FILL_MUTED " text-anchor=\"middle\""},
				  tick->label);
	}
}

static bool
has_value(const Panel *panel, int step)
{
	return step >= 0 && step < panel->length && isfinite(panel->history[step]);
}

/* The line runs on over one missing value, such as a holiday. A value on its own is a dot. */
static void
draw_history(TextBuffer *svg, const Frame *frame, const Panel *panel)
{
	buffer_printf(svg, "<path " HISTORY_STYLE " d=\"");
	for (int i = 0; i < panel->length; i++)
	{
		bool starts = !has_value(panel, i - 1) && !has_value(panel, i - 2);
		bool ends = !has_value(panel, i + 1) && !has_value(panel, i + 2);

		if (!has_value(panel, i))
			continue;
		append_point(svg, starts ? 'M' : 'L', frame, i, panel->history[i]);
		if (starts && ends)
			buffer_printf(svg, "m-.6 0h1.2");
	}
	buffer_printf(svg, "\"/>");
}

/* Leaves a path open that runs from the last value through `future`. */
static void
trace_future(TextBuffer *svg, const Frame *frame, const Panel *panel, const double *future)
{
	append_point(svg, 'M', frame, panel->length - 1, panel->history[panel->length - 1]);
	for (int i = 0; i < panel->horizon; i++)
		append_point(svg, 'L', frame, panel->length + i, future[i]);
}

static void
draw_forecast(TextBuffer *svg, const Frame *frame, const Panel *panel)
{
	buffer_printf(svg, "<path " BAND_STYLE " d=\"");
	trace_future(svg, frame, panel, panel->upper);
	for (int i = panel->horizon - 1; i >= 0; i--)
		append_point(svg, 'L', frame, panel->length + i, panel->lower[i]);
	buffer_printf(svg, "Z\"/><path " MEDIAN_STYLE " d=\"");
	trace_future(svg, frame, panel, panel->median);
	buffer_printf(svg, "\"/>");
}

static void
draw_plot(TextBuffer *svg, const Panel *panel, double top)
{
	ValueRange range = panel_range(panel);
	Axis values = value_axis(range);
	size_t label_columns = LEAST_LABEL_COLUMNS;

	for (int i = 0; i < values.count; i++)
		label_columns = GREATER(label_columns, strlen(values.ticks[i].label));

	double left = MARGIN + (double) label_columns * (SVG_CHARACTER_WIDTH + 0.6);
	Frame frame = {left, WIDTH - MARGIN - left, top, panel->length + panel->horizon, range};

	draw_value_axis(svg, &frame, &values);
	draw_time_axis(svg, &frame, panel);
	draw_forecast(svg, &frame, panel);
	draw_history(svg, &frame, panel);
}

void
chart_add_panel(Chart *chart, const Panel *panel)
{
	TextBuffer *svg = &chart->panels;
	double top = LEGEND_HEIGHT + chart->height + TITLE_HEIGHT;

	buffer_printf(svg, "<g>");
	svg_label(
		svg,
		(SvgLabel){MARGIN, top - 10, SVG_FILL_INK " font-weight=\"bold\"", TEXT_COLUMNS * 3 / 4},
		panel->title);
	if (panel->problem)
		svg_label(svg, (SvgLabel){MARGIN, top + 8, SVG_FILL_MUTED, TEXT_COLUMNS}, panel->problem);
	else
		draw_plot(svg, panel, top);
	buffer_printf(svg, "</g>");
	chart->height += TITLE_HEIGHT + (panel->problem ? LINE_HEIGHT : PLOT_HEIGHT + AXIS_HEIGHT);
	chart->panel_count++;
}

static void
draw_legend_entry(TextBuffer *svg, int x, const char *style, const char *shape, const char *label)
{
	buffer_printf(svg, "<path %s d=\"M%d 18%s\"/>", style, x, shape);
	svg_label(svg, (SvgLabel){.x = x + 26, .y = 22, .attributes = SVG_FILL_MUTED}, label);
}

Bytes
chart_svg(const Chart *chart, const char *title, double level)
{
	const int legend_left = WIDTH - 300;
	TextBuffer svg = {.arena = chart->panels.arena};

	svg_begin(&svg, WIDTH, LEGEND_HEIGHT + chart->height + 4, title);
	svg_label(&svg, (SvgLabel){MARGIN, 22, SVG_FILL_MUTED, legend_left / SVG_CHARACTER_WIDTH - 6},
			  title);
	draw_legend_entry(&svg, legend_left, HISTORY_STYLE, "h20", "history");
	draw_legend_entry(&svg, legend_left + 88, MEDIAN_STYLE, "h20", "median");
	draw_legend_entry(&svg, legend_left + 180, BAND_STYLE, "v-6h20v12h-20Z",
					  arena_printf(svg.arena, "%.4g%% band", level * 100));
	buffer_append(&svg, chart->panels.data, chart->panels.size);
	svg_end(&svg);
	return (Bytes){svg.data, svg.size};
}
