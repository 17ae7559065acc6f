/*
 * Each recent large surprise suggests some occasions. The one that best fits the earlier surprises
 * is believed if chance would seldom fit as well.
 */
#include "series/claims.h"

#include <math.h>
#include <stdlib.h>

#include "series/sums.h"

#define WEEKS_A_MONTH 4.348

#define LEAST_SURPRISE 1.5f
#define LARGEST_COUNTED 6.0f

/* Surprises above this share of another tie with it, as those of counts and of a fixed cycle do. */
#define TIE 0.9f

/* Until then, "the second Friday" may as well be every second or fourth Friday. */
#define FEWEST_BY_WEEKDAY 7

/* The share of believed claims that may be due to chance, if there are this many; else less. */
#define FALSE_SHARE 0.1
#define MANY_CLAIMS 5

typedef struct Strictness
{
	int judged;		/* the latest turns */
	float suggests; /* a surprise this large does */
	double rivals;	/* about how many occasions there are; more where a wrong one costs more */
} Strictness;

static const Strictness strictness[] = {[EACH_MONTH] = {MOST_DAYS, 2.25f, 2000},
										[EACH_QUARTER] = {8, 3, 2000},
										[EACH_YEAR] = {8, 3, 1000}};

static bool
keeps_weekday(const Occasion *occasion)
{
	return occasion->easter || occasion->anchor.rule == MONTH_NTH_WEEKDAY;
}

/* It has no strength if over a quarter of its days were no surprise, or many of the latest. */
static Claim
trace_back(const Days *days, Search search, int64_t turn, Occasion occasion, float sign)
{
	Claim claim = {occasion, .sign = sign};
	bool by_weekday = search.turn != EACH_YEAR && keeps_weekday(&occasion);
	int turns_left = strictness[search.turn].judged, misses = 0;
	int64_t first = day_of_step(days->item, 0);
	int64_t last = day_of_step(days->item, days->item->length - 1);
	float total = 0;

	for (int64_t day; turns_left > 0 && misses <= claim.count / 4 + 1 &&
					  (day = occasion_day(&occasion, turn--)) >= first;)
	{
		int step = day <= last ? step_of_day(days->item, day) : NO_STEP;

		turns_left -= day <= last;
		if (step == NO_STEP || days->present[step] == 0)
			continue;

		float surprise = sign * days->surprises[step];

		claim.steps[claim.count++] = step;
		misses += surprise < LEAST_SURPRISE;
		total += clamp_float(surprise, -LARGEST_COUNTED, LARGEST_COUNTED);
	}
	if (misses <= claim.count / 4 &&
		claim.count >= (by_weekday ? FEWEST_BY_WEEKDAY : search.fewest))
		claim.strength = total / sqrtf((float) claim.count);
	return claim;
}

/* That `hits` of as many days, drawn at random, would be surprises of this size. */
static double
chance_of_hits(const Days *days, const Claim *claim, int hits, float size)
{
	int apart = keeps_weekday(&claim->occasion) ? days->week : 1;
	int all = 0, as_large = 0;
	double chance = 1;

	for (int t = claim->steps[0] % apart; t < days->item->length; t += apart)
	{
		all += days->present[t] > 0;
		as_large += claim->sign * days->surprises[t] >= TIE * size;
	}
	for (int i = 0; i < hits; i++)
		chance *= (double) (claim->count - i) / (i + 1) * (as_large - i) / (all - i);
	return chance;
}

static double
chance_of(const Days *days, const Claim *claim)
{
	double sizes[MOST_DAYS], least = 1;

	for (int i = 0; i < claim->count; i++)
		sizes[i] = claim->sign * days->surprises[claim->steps[i]];
	qsort(sizes, claim->count, sizeof(double), compare_doubles);
	for (int misses = 0; misses <= claim->count / 4; misses++)
		if (sizes[misses] >= LEAST_SURPRISE)
			least = fmin(least,
						 chance_of_hits(days, claim, claim->count - misses, (float) sizes[misses]));
	return least;
}

static Claim
best_claim(const Days *days, Search search, int step)
{
	Occasion occasions[MOST_OCCASIONS_OF_A_DAY];
	int count = occasions_of_day(search.turn, day_of_step(days->item, step), occasions);
	int64_t last_turn = turn_of_step(days->item, search.turn, days->item->length - 1) + 1;
	Claim best = {.chance = INFINITY};

	for (int i = 0; i < count; i++)
	{
		Claim claim =
			trace_back(days, search, last_turn, occasions[i], copysignf(1, days->surprises[step]));

		if (claim.strength > best.strength)
			best = claim;
	}
	if (best.strength > 0)
		best.chance = strictness[search.turn].rivals * chance_of(days, &best);
	return best;
}

static int
compare_claims(const void *a, const void *b)
{
	const Claim *left = a, *right = b;

	return left->chance != right->chance ? (left->chance > right->chance ? 1 : -1)
										 : right->steps[0] - left->steps[0];
}

static bool
is_claimed(const Claim *claims, int count, int step)
{
	for (const Claim *claim = claims; claim < claims + count; claim++)
		for (int i = 0; i < claim->count; i++)
			if (claim->steps[i] == step)
				return true;
	return false;
}

/* One that overlaps a surer one is judged in the next round, by what that leaves. */
static int
without_overlaps(Claim *claims, int count)
{
	int kept = 0;

	qsort(claims, count, sizeof(Claim), compare_claims);
	for (const Claim *claim = claims; claim < claims + count; claim++)
	{
		bool overlaps = false;

		for (int i = 0; i < claim->count; i++)
			overlaps |= is_claimed(claims, kept, claim->steps[i]);
		if (!overlaps)
			claims[kept++] = *claim;
	}
	return kept;
}

int
find_claims(Days *days, Search search, Claim claims[MOST_CLAIMS], Arena *arena)
{
	int length = days->item->length, count = 0;
	int turn = (int) (search.turn * WEEKS_A_MONTH * days->week);
	int first = GREATER(length - 2 * turn - 1, (search.fewest - 1) * turn - days->week);

	if (first >= length)
		return 0;
	measure_surprises(days, search.brief, arena);
	for (int step = length - 1; step >= first && count < MOST_CLAIMS; step--)
		if (fabsf(days->surprises[step]) >= strictness[search.turn].suggests &&
			!is_claimed(claims, count, step))
		{
			claims[count] = best_claim(days, search, step);
			count += claims[count].chance < 1;
		}

	/* Benjamini and Hochberg's rule. */
	for (count = without_overlaps(claims, count); count > 0; count--)
		if (claims[count - 1].chance <= FALSE_SHARE * count * fmin((double) count / MANY_CLAIMS, 1))
			break;
	return count;
}
