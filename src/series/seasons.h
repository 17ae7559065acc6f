/* Several estimates of a series' seasons, each of which splits it as level * gain + offset. */
#ifndef SERIES_SEASONS_H
#define SERIES_SEASONS_H

#include "series/standard.h"

typedef enum SeasonKind
{
	SEASON_NONE,
	SEASON_ADDED,		/* the first period, remembered long */
	SEASON_SCALED,		/* the same, in proportion to the level */
	SEASON_RECENT,		/* the first period, from its last few cycles */
	SEASON_BOTH_ADDED,	/* both periods; with only one, a smoothed shape */
	SEASON_BOTH_SCALED, /* both periods; with only one, its last few cycles */
	SEASON_KINDS,
} SeasonKind;

/* In the history, a point's season comes from other cycles than its own. All are padded. */
typedef struct Season
{
	float *gain;   /* [length + horizon] */
	float *offset; /* [length + horizon] */
	int cycle;	   /* after which a forecast of it repeats; 0 if it does not */
} Season;

typedef struct Seasons
{
	Season kinds[SEASON_KINDS];
	const float *despiked; /* [length]: the values, with outliers pulled in */
} Seasons;

Seasons estimate_seasons(const Standard *standard, int horizon, Arena *arena);

/* [length]: the level that the values have under a season. */
float *season_remove(const Season *season, const float *values, int length, Arena *arena);

#endif
