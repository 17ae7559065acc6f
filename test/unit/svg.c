/* Users' text stays text, and the XML stays valid. */
#include "base/svg.h"
#include "check.h"

static void
check_label(Arena *arena, const char *text, int max_columns, const char *expected)
{
	TextBuffer svg = {.arena = arena};

	svg_label(&svg, (SvgLabel){.attributes = "", .max_columns = max_columns}, text);
	check(!strcmp(svg.data, arena_printf(arena, "<text x=\"0.0\" y=\"0.0\" >%s</text>", expected)),
		  "%s", expected);
}

int
main(void)
{
	Arena *arena = arena_create(NO_LIMIT);

	check_label(arena, "</text><a b='\"'>&", 0,
				"&#60;/text&#62;&#60;a b=&#39;&#34;&#39;&#62;&#38;");
	check_label(arena, "Z\xC3\xBCrich\n\\", 0, "Z&#252;rich&#10;&#92;");
	check_label(arena, "\x01\xFF\xEF\xBF\xBF", 0, "&#65533;&#65533;&#65533;");
	check_label(arena, "abcd", 4, "abcd");
	check_label(arena, "abcde", 4, "abc&#8230;");
	check_label(arena, "\xE6\x9D\xB1\xE4\xBA\xAC\xE9\x83\xBD", 5, "&#26481;&#20140;&#8230;");
	arena_destroy(arena);
	return checks_done();
}
