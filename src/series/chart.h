/* Draws forecasts as an SVG: history, median and band, one panel a series. */
#ifndef SERIES_CHART_H
#define SERIES_CHART_H

#include "base/arena.h"

/* Texts are UTF-8. */
typedef struct Panel
{
	const char *title;
	const char *problem; /* if set, it is written in place of everything below */

	int length;
	int horizon;
	bool is_clock;
	const int64_t *times;  /* [length + horizon], as time_axis() takes them */
	const double *history; /* [length]; NaN is missing, and the last is present */
	const double *median;  /* [horizon] */
	const double *lower;
	const double *upper;
} Panel;

/* Start from {.panels.arena = arena}. */
typedef struct Chart
{
	TextBuffer panels;
	int panel_count;
	int height;
} Chart;

void chart_add_panel(Chart *chart, const Panel *panel);

/* The whole picture, with a legend that names the band's `level`. */
Bytes chart_svg(const Chart *chart, const char *title, double level);

#endif
