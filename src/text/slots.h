/*
 * Who uses which slot of the key/value cache. Each slot holds one token and points to the one
 * before it, so a sequence is named by its last slot, and beams and prompts share what they have
 * in common. A slot is free again when no sequence leads through it.
 */
#ifndef TEXT_SLOTS_H
#define TEXT_SLOTS_H

#include "base/arena.h"

/* The empty sequence. */
#define NO_SLOT (-1)

typedef struct Slots
{
	struct Slot *items;
	int available;
	int touched;	/* those from here on were never used */
	int first_free; /* of the others */
} Slots;

Slots slots_create(Arena *arena, int count);

/* The sequence with one more token; the caller's hold moves to it. A slot must be available. */
int slots_extend(Slots *slots, int last, int token);

/* Takes one more hold on a sequence, and returns it. */
int slots_hold(Slots *slots, int last);
void slots_release(Slots *slots, int last);

/* The slots and tokens of a sequence's last `count` positions, in order. Either may be NULL. */
void slots_trace(const Slots *slots, int last, int count, int *path, int *tokens);

#endif
