/* Finds the occasions on which a daily history has its surprises. */
#ifndef SERIES_CLAIMS_H
#define SERIES_CLAIMS_H

#include "series/dates.h"
#include "series/surprises.h"

#define MOST_DAYS 12
#define MOST_CLAIMS 64

typedef struct Search
{
	Turn turn;
	bool brief; /* as for measure_surprises */
	int fewest; /* days that can show an occasion */
} Search;

/* An occasion, and the latest steps with a value on which it fell, from the last backwards. */
typedef struct Claim
{
	Occasion occasion;
	int steps[MOST_DAYS];
	int count;
	float sign;
	float strength;
	double chance; /* how many as good to expect of a series without occasions */
} Claim;

/* Measures the surprises anew, and returns how many claims to believe, the surest first. */
int find_claims(Days *days, Search search, Claim claims[MOST_CLAIMS], Arena *arena);

#endif
