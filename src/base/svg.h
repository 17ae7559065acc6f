/*
 * What the plots share: a frame, a palette, and text that cannot become markup.
 *
 * A plot paints its own background, so it reads on any page, and turns dark with the viewer's
 * colour scheme. Write shapes with buffer_printf(), taking one of these for their colour.
 */
#ifndef BASE_SVG_H
#define BASE_SVG_H

#include "base/arena.h"

#define SVG_FILL_INK "class=\"tf-ink\" fill=\"#1f2328\""
#define SVG_FILL_MUTED "class=\"tf-muted\" fill=\"#59636e\""
#define SVG_FILL_ACCENT "class=\"tf-accent\" fill=\"#0969da\""
#define SVG_STROKE_INK "class=\"tf-ink-line\" fill=\"none\" stroke=\"#1f2328\""
#define SVG_STROKE_GRID "class=\"tf-grid-line\" fill=\"none\" stroke=\"#d8dee4\""
#define SVG_STROKE_ACCENT "class=\"tf-accent-line\" fill=\"none\" stroke=\"#0969da\""

/* The default font is 12 pixels high; most characters are no wider than this. */
#define SVG_CHARACTER_WIDTH 7

typedef struct SvgLabel
{
	double x;
	double y;				/* of the baseline */
	const char *attributes; /* trusted markup: a fill, text-anchor, transform, ... */
	int max_columns;		/* longer text ends in an ellipsis; 0 for no limit */
} SvgLabel;

/* `title` is what a screen reader says. */
void svg_begin(TextBuffer *svg, int width, int height, const char *title);
void svg_end(TextBuffer *svg);

/*
 * Appends any bytes as XML text, also safe in a quoted attribute. The output is ASCII, so it
 * survives every database encoding. What XML cannot hold becomes U+FFFD.
 */
void svg_escape(TextBuffer *svg, Bytes utf8);

void svg_label(TextBuffer *svg, SvgLabel label, const char *utf8);

#endif
