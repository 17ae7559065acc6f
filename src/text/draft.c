/* Drafts by look-up: models repeat their input and themselves. */
#include "text/draft.h"

#include <string.h>

#define LONGEST_MATCH 4

typedef struct Match
{
	int length;
	TokenIds sequel;
} Match;

/* Keeps the longest match of the history's end that something follows, and of those the latest. */
static void
find_match(TokenIds history, TokenIds text, Match *best)
{
	for (int end = text.count - 1; end > 0 && best->length < LONGEST_MATCH; end--)
	{
		int most = LESSER(LONGEST_MATCH, LESSER(end, history.count));
		int length = 0;

		while (length < most &&
			   text.ids[end - 1 - length] == history.ids[history.count - 1 - length])
			length++;
		if (length > best->length)
			*best = (Match){length, {text.ids + end, text.count - end}};
	}
}

int
draft_tokens(TokenIds history, TokenIds source, int *draft, int most)
{
	Match match = {0};

	find_match(history, history, &match);
	find_match(history, source, &match);

	/* The longer the match, the further it tends to go on. */
	int count = LESSER(LESSER(most, match.length), match.sequel.count);

	if (count > 0)
		memcpy(draft, match.sequel.ids, count * sizeof(int));
	return count;
}
