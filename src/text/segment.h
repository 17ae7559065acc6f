/* Cuts a word into the pieces of a vocabulary, by unigram scores or by merging pairs. */
#ifndef TEXT_SEGMENT_H
#define TEXT_SEGMENT_H

#include "text/token_tables.h"

typedef struct Segmenter Segmenter;

/* Its working memory comes from `scratch`, and the ids that it collects from `results`. */
Segmenter *segmenter_create(const TokenTables *tables, Arena *scratch, Arena *results);

void segmenter_add_word(Segmenter *segmenter, Bytes word);
void segmenter_add_token(Segmenter *segmenter, int32_t id);
TokenIds segmenter_tokens(const Segmenter *segmenter);

#endif
