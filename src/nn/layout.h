/* Who attends to whom in a batch, worked out once for all layers. */
#ifndef NN_LAYOUT_H
#define NN_LAYOUT_H

#include "nn/attention.h"

typedef struct Attendances
{
	Attendance *items;
	int count;
} Attendances;

/* For one choice of queries: every row of the batch, or only the kept ones. */
typedef struct Layout
{
	int rows;
	int *sources;	/* [rows]: which of the batch's rows each one is */
	int *positions; /* [rows] */
	int *slots;		/* [rows], if there is a cache */
	Attendances self;
	Attendances cross;
	Attendances group; /* none if every sequence is alone */
} Layout;

Layout layout_batch(Arena *arena, const Batch *batch, bool kept_only);

#endif
