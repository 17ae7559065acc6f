/* A checkpoint made ready to run, in memory, as the server's cache would hold it. */
#ifndef TEST_FIXTURE_H
#define TEST_FIXTURE_H

#include "format/checkpoint.h"
#include "model/model.h"
#include "text/tokenizer.h"

typedef struct PackedModel
{
	const Model *model;
	const Tokenizer *tokenizer; /* NULL if it has none */
} PackedModel;

typedef struct MemorySink
{
	Sink sink;
	TextBuffer buffer;
} MemorySink;

static inline void
write_to_memory(Sink *sink, const void *data, size_t size)
{
	buffer_append(&((MemorySink *) sink)->buffer, data, size);
}

static inline PackedModel
describe_all(Weights *weights)
{
	const Model *model = model_describe(weights);

	return (PackedModel){model, tokenizer_describe(weights)};
}

static inline PackedModel
pack_model(Source *source, Precision precision, Arena *arena)
{
	MemorySink packed = {{write_to_memory}, {.arena = arena}};

	describe_all(weights_packing(source, precision, &packed.sink, arena));
	return describe_all(weights_packed((Bytes){packed.buffer.data, packed.buffer.size}, arena));
}

#endif
