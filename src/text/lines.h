/* Which breaks in a text's layout end a sentence, and which only wrap one. */
#ifndef TEXT_LINES_H
#define TEXT_LINES_H

#include "text/unicode.h"

/*
 * Takes the text up to the next line break, tab or HTML block tag from the front of `rest`, and
 * skips that. With `unwrap`, it goes on past breaks that seem to be there only for the width.
 */
Bytes take_line(Bytes *rest, bool unwrap);

/* With a space for each line break and the white space around it. */
Bytes unwrapped(Bytes sentence, Arena *arena);

/* Puts the line breaks of `source` into its translation, at about the same places. */
void append_rewrapped(TextBuffer *out, Bytes translation, Bytes source);

#endif
