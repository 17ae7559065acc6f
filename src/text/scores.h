/* Picking from one row of scores over the vocabulary: the highest, or one at random. */
#ifndef TEXT_SCORES_H
#define TEXT_SCORES_H

#include "base/random.h"
#include "text/generate.h"

/* Fills best[wanted], highest first and the lower id first among equals. Returns how many are
 * above minus infinity. */
int highest_scores(const float *scores, int count, TokenScore *best, int wanted);

float log_sum_exp(const float *scores, int count);

/* One of count > 0 options, by temperature and top_p. It overwrites their logits. */
int draw_token(TokenScore *options, int count, const Sampling *sampling, Random random);

#endif
