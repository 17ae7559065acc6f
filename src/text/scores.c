/* Selection by a heap, and sampling without a sort. */
#include "text/scores.h"

#include "kernel/kernels.h"

/* A longer sum in float32 would lose its small terms. */
#define FLOAT_SUM_TERMS 1024

static inline bool
ranks_below(TokenScore a, TokenScore b)
{
	return a.logit < b.logit || (a.logit == b.logit && a.token > b.token);
}

/* Puts `item` in place of the root of a heap that has its lowest there. */
static void
replace_lowest(TokenScore *heap, int size, TokenScore item)
{
	int at = 0;

	for (int child = 1; child < size; at = child, child = 2 * at + 1)
	{
		child += child + 1 < size && ranks_below(heap[child + 1], heap[child]);
		if (!ranks_below(heap[child], item))
			break;
		heap[at] = heap[child];
	}
	heap[at] = item;
}

int
highest_scores(const float *scores, int count, TokenScore *best, int wanted)
{
	int found = 0;

	for (int i = 0; i < wanted; i++)
		best[i] = (TokenScore){NO_TOKEN, -INFINITY};
	for (int token = 0; token < count; token++)
		if (scores[token] > best[0].logit)
		{
			replace_lowest(best, wanted, (TokenScore){token, scores[token]});
			found++;
		}
	for (int size = wanted - 1; size > 0; size--)
	{
		TokenScore lowest = best[0];

		replace_lowest(best, size, best[size]);
		best[size] = lowest;
	}
	return LESSER(found, wanted);
}

float
log_sum_exp(const float *scores, int count)
{
	float highest = kernels->maximum(scores, count);
	double total = 0;

	if (highest == -INFINITY)
		return highest;
	for (int first = 0; first < count; first += FLOAT_SUM_TERMS)
		total += kernels->sum_exponentials(scores + first, LESSER(FLOAT_SUM_TERMS, count - first),
										   highest);
	return highest + (float) log(total);
}

/* Turns logits into weights in proportion to their probabilities, and returns the total. */
static double
weigh(TokenScore *options, int count, double temperature)
{
	float highest = -INFINITY;
	float sharpness = (float) LESSER(1 / temperature, 1e30);
	double total = 0;

	for (int i = 0; i < count; i++)
		highest = GREATER(highest, options[i].logit);
	for (int i = 0; i < count; i++)
	{
		options[i].logit = expf((options[i].logit - highest) * sharpness);
		total += options[i].logit;
	}
	return total;
}

static TokenScore
option_at(const TokenScore *options, int count, double weight)
{
	int at = 0;

	for (double passed = options[0].logit; passed < weight && at + 1 < count;)
		passed += options[++at].logit;
	return options[at];
}

/*
 * A token is within top_p if those that rank above it weigh less than that. When a draw is not,
 * the nucleus lies among those above it, so the next draw is from them alone.
 */
int
draw_token(TokenScore *options, int count, const Sampling *sampling, Random random)
{
	double weight = weigh(options, count, sampling->temperature);
	double nucleus = weight * sampling->top_p;

	for (;;)
	{
		TokenScore drawn = option_at(options, count, weight * random_uniform(&random));
		int above = 0;

		if (sampling->top_p <= 0 || sampling->top_p >= 1)
			return drawn.token;
		weight = 0;
		for (int i = 0; i < count; i++)
			if (ranks_below(drawn, options[i]))
			{
				weight += options[i].logit;
				options[above++] = options[i];
			}
		if (above == 0 || weight < nucleus)
			return drawn.token;
		count = above;
	}
}
