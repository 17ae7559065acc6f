/* The frame and the text of an SVG plot. */
#include "base/svg.h"

#include <string.h>
#include <unicode/uchar.h>
#include <unicode/utf8.h>

#define REPLACEMENT_CHARACTER 0xFFFD
#define ELLIPSIS 0x2026

static UChar32
next_character(Bytes utf8, size_t *position)
{
	UChar32 code;

	U8_NEXT((const uint8_t *) utf8.data, *position, utf8.size, code);

	bool is_space = code == '\t' || code == '\n' || code == '\r';

	return (code < ' ' && !is_space) || code == 0xFFFE || code == 0xFFFF ? REPLACEMENT_CHARACTER
																		 : code;
}

static void
append_character(TextBuffer *svg, UChar32 code)
{
	/* A backslash would be doubled by COPY, which is one way to save a plot. */
	if (code < ' ' || code > '~' || strchr("<>&\"'\\", code))
		buffer_printf(svg, "&#%d;", code);
	else
		buffer_append(svg, &(char){(char) code}, 1);
}

void
svg_escape(TextBuffer *svg, Bytes utf8)
{
	for (size_t position = 0; position < utf8.size;)
		append_character(svg, next_character(utf8, &position));
}

/* The bytes of the longest prefix that takes at most this many columns. */
static size_t
fitting_size(Bytes utf8, int columns)
{
	for (size_t position = 0; position < utf8.size;)
	{
		size_t start = position;
		int width = u_getIntPropertyValue(next_character(utf8, &position), UCHAR_EAST_ASIAN_WIDTH);

		columns -= width == U_EA_WIDE || width == U_EA_FULLWIDTH ? 2 : 1;
		if (columns < 0)
			return start;
	}
	return utf8.size;
}

void
svg_label(TextBuffer *svg, SvgLabel label, const char *utf8)
{
	Bytes text = {utf8, strlen(utf8)};
	bool cut = label.max_columns > 0 && fitting_size(text, label.max_columns) < text.size;

	if (cut)
		text.size = fitting_size(text, label.max_columns - 1);
	buffer_printf(svg, "<text x=\"%.1f\" y=\"%.1f\" %s>", label.x, label.y, label.attributes);
	svg_escape(svg, text);
	if (cut)
		append_character(svg, ELLIPSIS);
	buffer_printf(svg, "</text>");
}

void
svg_begin(TextBuffer *svg, int width, int height, const char *title)
{
	buffer_printf(svg,
				  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\""
				  " viewBox=\"0 0 %d %d\" role=\"img\" font-family=\"sans-serif\""
				  " font-size=\"12\"><title>",
				  width, height, width, height);
	svg_escape(svg, (Bytes){title, strlen(title)});
	buffer_printf(svg,
				  "</title><style>@media (prefers-color-scheme:dark){.tf-page{fill:#0d1117}"
				  ".tf-ink{fill:#e6edf3}.tf-muted{fill:#9198a1}.tf-accent{fill:#4493f8}"
				  ".tf-ink-line{stroke:#e6edf3}.tf-grid-line{stroke:#30363d}"
				  ".tf-accent-line{stroke:#4493f8}}</style>"
				  "<rect class=\"tf-page\" fill=\"#ffffff\" width=\"%d\" height=\"%d\" rx=\"6\"/>",
				  width, height);
}

void
svg_end(TextBuffer *svg)
{
	buffer_printf(svg, "</svg>");
}
