/* Attention as heat maps: queries down the side, keys along the top. */
#include <math.h>

#include "base/svg.h"
#include "text/attention_map.h"

/* Each cell is an element of the picture, and viewers slow down past about this many. */
#define MAX_CELLS 300000

#define LARGEST_CELL 22
#define WIDEST_GRID 900
#define LINE 14 /* the least distance between labels */
#define LABEL_COLUMNS 12
#define MARGIN 16
#define HEADING 44
#define LEAST_WIDTH 460

typedef struct Panel
{
	const AttentionRow *rows;
	size_t row_count;
	int queries;
	int keys;
	const Bytes *query_tokens; /* or NULL */
	const Bytes *key_tokens;
	int cell; /* in pixels, like the rest */
	int gutter;
} Panel;

static int
label_columns(const Bytes *tokens, int count)
{
	size_t columns = 4;

	for (int i = 0; tokens && i < count; i++)
		columns = GREATER(columns, tokens[i].size);
	return (int) LESSER(columns, LABEL_COLUMNS);
}

/* For the stack whose rows start at `first`. */
static Panel
measure_panel(const AttentionMap *map, size_t first)
{
	AttentionKind kind = map->rows[first].kind;
	AttentionExtent extent = attention_extent(map, first);
	Panel panel = {
		.rows = map->rows + first,
		.row_count = extent.rows,
		.queries = extent.queries,
		.keys = extent.keys,
		.query_tokens = query_tokens(map, kind),
		.key_tokens = key_tokens(map, kind),
	};

	if ((int64_t) panel.queries * panel.keys > MAX_CELLS)
		fail_with_hint(FAULT_LIMIT, "Shorten the input.",
					   "a plot of %d by %d positions is past the limit of %d cells", panel.queries,
					   panel.keys, MAX_CELLS);
	panel.cell = GREATER(1, LESSER(LARGEST_CELL, WIDEST_GRID / GREATER(panel.queries, panel.keys)));
	panel.gutter =
		8 + SVG_CHARACTER_WIDTH * GREATER(label_columns(panel.query_tokens, panel.queries),
										  label_columns(panel.key_tokens, panel.keys));
	return panel;
}

static int
panel_height(const Panel *panel)
{
	return HEADING + panel->gutter + panel->queries * panel->cell + MARGIN;
}

/* [queries, keys] */
static float *
mean_weights(const Panel *panel, Arena *arena)
{
	float *means = NEW_ZEROED(arena, float, (size_t) panel->queries * panel->keys);
	int *counts = NEW_ZEROED(arena, int, panel->queries);

	for (size_t i = 0; i < panel->row_count; i++)
		counts[panel->rows[i].query]++;
	for (const AttentionRow *row = panel->rows; row < panel->rows + panel->row_count; row++)
	{
		check_cancel();
		for (int key = 0; key < row->key_count; key++)
			means[row->query * panel->keys + key] += row->weights[key] / (float) counts[row->query];
	}
	return means;
}

static const char *
range_name(const char *noun, int first, int last, Arena *arena)
{
	return first == last ? arena_printf(arena, "%s %d", noun, first + 1)
						 : arena_printf(arena, "mean of %d %ss", last - first + 1, noun);
}

static void
draw_heading(TextBuffer *svg, const Panel *panel, float highest)
{
	const AttentionRow *first = panel->rows;
	const AttentionRow *last = first + panel->row_count - 1;
	Arena *arena = svg->arena;

	svg_label(svg, (SvgLabel){0, 12, SVG_FILL_INK " font-weight=\"bold\"", 0},
			  arena_printf(arena, "%s attention: %s, %s", stack_names[first->kind],
						   range_name("layer", first->layer, last->layer, arena),
						   range_name("head", first->head, last->head, arena)));
	svg_label(
		svg, (SvgLabel){0, 30, SVG_FILL_MUTED, 0},
		arena_printf(arena, "Rows attend to columns. Full colour is a weight of %.2g.", highest));
}

static const char *
position_name(const Bytes *tokens, int position, Arena *arena)
{
	TextBuffer name = {.arena = arena};

	if (!tokens)
		return arena_printf(arena, "%d", position + 1);
	if (tokens[position].size == 1 && tokens[position].data[0] == ' ')
		return "␣";
	buffer_append(&name, "", 0);
	for (size_t i = 0; i < tokens[position].size; i++)
	{
		const char *byte = tokens[position].data + i;

		if (*byte == '\n' || *byte == '\t')
			buffer_printf(&name, "%s", *byte == '\n' ? "↵" : "→");
		else
			buffer_append(&name, byte, 1);
	}
	return name.data;
}

static void
draw_labels(TextBuffer *svg, const Panel *panel)
{
	int stride = CEIL_DIV(LINE, panel->cell);
	double baseline = panel->cell / 2.0 + 4;

	for (int query = 0; query < panel->queries; query += stride)
		svg_label(svg,
				  (SvgLabel){-6, query * panel->cell + baseline,
							 SVG_FILL_INK " text-anchor=\"end\"", LABEL_COLUMNS},
				  position_name(panel->query_tokens, query, svg->arena));
	for (int key = 0; key < panel->keys; key += stride)
		svg_label(svg,
				  (SvgLabel){6, key * panel->cell + baseline,
							 SVG_FILL_INK " transform=\"rotate(-90)\"", LABEL_COLUMNS},
				  position_name(panel->key_tokens, key, svg->arena));
}

/* Colour goes with the weight's square root, or one favourite key would leave the rest blank. */
static void
draw_cells(TextBuffer *svg, const Panel *panel, const float *means, float highest)
{
	buffer_printf(svg,
				  "<g " SVG_FILL_ACCENT " transform=\"scale(%d)\" shape-rendering=\"crispEdges\">",
				  panel->cell);
	for (int query = 0; query < panel->queries; query++)
	{
		check_cancel();
		for (int key = 0; key < panel->keys; key++)
		{
			float strength = sqrtf(means[query * panel->keys + key] / highest);

			if (strength >= 0.02F)
				buffer_printf(svg, "<path d=\"M%d %dh1v1h-1z\" fill-opacity=\"%.2f\"/>", key, query,
							  strength);
		}
	}
	buffer_printf(svg, "</g><rect width=\"%d\" height=\"%d\" " SVG_STROKE_GRID "/>",
				  panel->keys * panel->cell, panel->queries * panel->cell);
}

static void
draw_panel(TextBuffer *svg, const Panel *panel, int top)
{
	const float *means = mean_weights(panel, svg->arena);
	float highest = 0;

	for (int i = 0; i < panel->queries * panel->keys; i++)
		highest = fmaxf(highest, means[i]);
	buffer_printf(svg, "<g transform=\"translate(%d %d)\">", MARGIN, top);
	draw_heading(svg, panel, highest);
	buffer_printf(svg, "<g transform=\"translate(%d %d)\">", panel->gutter,
				  HEADING + panel->gutter);
	draw_labels(svg, panel);
	draw_cells(svg, panel, means, highest);
	buffer_printf(svg, "</g></g>");
}

Bytes
attention_plot(const AttentionMap *map, Arena *arena)
{
	TextBuffer svg = {.arena = arena};
	Panel panels[MAP_STACKS];
	int count = 0;
	int width = LEAST_WIDTH;
	int height = MARGIN;

	for (size_t first = 0; first < map->count; first += panels[count++].row_count)
	{
		Panel *panel = &panels[count];

		*panel = measure_panel(map, first);
		width = GREATER(width, 2 * MARGIN + panel->gutter + panel->keys * panel->cell);
		height += panel_height(panel);
	}
	svg_begin(&svg, width, height, "Attention weights");
	for (int i = 0, top = MARGIN; i < count; top += panel_height(&panels[i++]))
		draw_panel(&svg, &panels[i], top);
	svg_end(&svg);
	return (Bytes){svg.data, svg.size};
}
