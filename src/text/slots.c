/* A tree of cache slots with counted references. */
#include "text/slots.h"

typedef struct Slot
{
	int previous; /* while free, the next free slot */
	int token;
	int holds;
} Slot;

Slots
slots_create(Arena *arena, int count)
{
	return (Slots){.items = NEW(arena, Slot, count), .available = count, .first_free = NO_SLOT};
}

int
slots_extend(Slots *slots, int last, int token)
{
	int slot = slots->first_free;

	if (slot == NO_SLOT)
		slot = slots->touched++;
	else
		slots->first_free = slots->items[slot].previous;
	slots->available--;
	slots->items[slot] = (Slot){last, token, 1};
	return slot;
}

int
slots_hold(Slots *slots, int last)
{
	if (last != NO_SLOT)
		slots->items[last].holds++;
	return last;
}

void
slots_release(Slots *slots, int last)
{
	while (last != NO_SLOT && --slots->items[last].holds == 0)
	{
		int previous = slots->items[last].previous;

		slots->items[last].previous = slots->first_free;
		slots->first_free = last;
		slots->available++;
		last = previous;
	}
}

void
slots_trace(const Slots *slots, int last, int count, int *path, int *tokens)
{
	for (int i = count - 1; i >= 0; i--, last = slots->items[last].previous)
	{
		if (path)
			path[i] = last;
		if (tokens)
			tokens[i] = slots->items[last].token;
	}
}
