/* The optimiser is saved as three more tensors, so that any checkpoint format can hold it. */
#include "train/state.h"

#include <stdlib.h>
#include <string.h>

#define OPTIMIZER_TENSORS 3

typedef struct View
{
	TensorInfo tensor;
	float *values;
} View;

typedef struct StateSource
{
	Source source;
	Bytes config;
	const View *views; /* in the order of source.tensors */
	float steps;
} StateSource;

/* The parameters, then the optimiser's tensors. */
static View
view_at(const ParameterList *parameters, const AdamW *optimizer, float *steps, int index)
{
	int64_t count = (int64_t) parameters->elements;
	View extra[OPTIMIZER_TENSORS] = {
		{{"optimizer.mean", DTYPE_F32, 1, {count}}, optimizer->mean},
		{{"optimizer.square", DTYPE_F32, 1, {count}}, optimizer->square},
		{{"optimizer.steps", DTYPE_F32, 1, {1}}, steps},
	};

	if (index >= parameters->count)
		return extra[index - parameters->count];
	return (View){parameters->items[index].tensor,
				  optimizer->values + parameters->items[index].offset};
}

static int
compare_views(const void *a, const void *b)
{
	return strcmp(((const View *) a)->tensor.name, ((const View *) b)->tensor.name);
}

static void
read_view(Source *source, const TensorInfo *tensor, size_t offset, size_t size, void *out)
{
	const View *view = &((StateSource *) source)->views[tensor - source->tensors];

	memcpy(out, (const char *) view->values + offset, size);
}

static Bytes
read_config(Source *source, const char *name, Arena *arena)
{
	(void) arena;
	return strcmp(name, source->files[0]) == 0 ? ((StateSource *) source)->config : (Bytes){0};
}

Source *
state_source(Bytes config, const ParameterList *parameters, const AdamW *optimizer,
			 bool with_optimizer, Arena *arena)
{
	static const char *const files[] = {"config.json"};
	int count = parameters->count + (with_optimizer ? OPTIMIZER_TENSORS : 0);
	StateSource *state = NEW(arena, StateSource, 1);
	View *views = NEW(arena, View, count);
	TensorInfo *tensors = NEW(arena, TensorInfo, count);

	for (int i = 0; i < count; i++)
		views[i] = view_at(parameters, optimizer, &state->steps, i);
	qsort(views, count, sizeof(View), compare_views);
	for (int i = 0; i < count; i++)
		tensors[i] = views[i].tensor;
	*state = (StateSource){
		.source = {.tensors = tensors,
				   .tensor_count = count,
				   .files = files,
				   .file_count = COUNT_OF(files),
				   .read = read_view,
				   .file = read_config},
		.config = config,
		.views = views,
		.steps = (float) optimizer->steps,
	};
	return &state->source;
}

void
state_read(Source *source, const ParameterList *parameters, AdamW *optimizer)
{
	float steps = 0;

	for (int i = 0; i < parameters->count + OPTIMIZER_TENSORS; i++)
	{
		View view = view_at(parameters, optimizer, &steps, i);
		const TensorInfo *stored = source_find(source, view.tensor.name);
		size_t count = tensor_elements(&view.tensor);

		if (!stored && i >= parameters->count)
			continue;
		if (!stored || tensor_elements(stored) != count)
			fail(FAULT_DATA, "tensor \"%s\" does not fit the model", view.tensor.name);
		source_read_floats(source, stored, 0, count, view.values);
	}
	optimizer->steps = steps > 0 && steps < 1e15f ? (int64_t) steps : 0;
}
