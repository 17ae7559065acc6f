/* Reads a SentencePiece model: a protocol buffer of pieces, training options and a normaliser. */
#include "text/token_draft.h"

enum
{
	WIRE_VARINT = 0,
	WIRE_8_BYTES = 1,
	WIRE_SIZED = 2,
	WIRE_4_BYTES = 5,
};

/* The numbers of the fields that matter, in each message, and of their values. */
enum
{
	MODEL_PIECE = 1,
	MODEL_TRAINER = 2,
	MODEL_NORMALIZER = 3,

	PIECE_SPELLING = 1,
	PIECE_SCORE = 2,
	PIECE_TYPE = 3,
	TYPE_NORMAL = 1,
	TYPE_USER_DEFINED = 4,

	TRAINER_METHOD = 3,
	TRAINER_SPACE_AS_SUFFIX = 24,
	TRAINER_BYTE_FALLBACK = 35,
	METHOD_UNIGRAM = 1,
	METHOD_BPE = 2,

	NORMALIZER_CHARSMAP = 2,
	NORMALIZER_PREFIX = 3,
	NORMALIZER_COLLAPSE = 4,
	NORMALIZER_MARK_SPACES = 5,
};

typedef struct Message
{
	Bytes rest;
	const char *file;
} Message;

typedef struct Field
{
	uint64_t number;
	uint64_t value; /* of a varint */
	Bytes bytes;	/* of any other */
} Field;

static _Noreturn void
fail_damaged(const Message *message)
{
	fail(FAULT_DATA, "%s is damaged, or is not a SentencePiece model", message->file);
}

static Bytes
take_bytes(Message *message, uint64_t size)
{
	Bytes all = message->rest;

	if (size > all.size)
		fail_damaged(message);
	message->rest = slice(all, size, all.size);
	return slice(all, 0, size);
}

static uint64_t
take_varint(Message *message)
{
	uint64_t value = 0;

	for (int shift = 0; shift < 64; shift += 7)
	{
		uint8_t byte = *take_bytes(message, 1).data;

		value |= (uint64_t) (byte & 0x7F) << shift;
		if (byte < 0x80)
			return value;
	}
	fail_damaged(message);
}

static bool
take_field(Message *message, Field *field)
{
	if (message->rest.size == 0)
		return false;
	check_cancel();

	uint64_t tag = take_varint(message);

	*field = (Field){.number = tag >> 3, .bytes = string_bytes("")};
	switch (tag & 7)
	{
		case WIRE_VARINT:
			field->value = take_varint(message);
			return true;
		case WIRE_8_BYTES:
			field->bytes = take_bytes(message, 8);
			return true;
		case WIRE_SIZED:
			field->bytes = take_bytes(message, take_varint(message));
			return true;
		case WIRE_4_BYTES:
			field->bytes = take_bytes(message, 4);
			return true;
		default:
			fail_damaged(message);
	}
}

static DraftToken
read_piece(Message message)
{
	DraftToken piece = {.kind = TOKEN_ORDINARY};
	float score = 0;

	for (Field field; take_field(&message, &field);)
	{
		if (field.number == PIECE_SPELLING)
			piece.spelling = field.bytes;
		else if (field.number == PIECE_SCORE && field.bytes.size == sizeof score)
			memcpy(&score, field.bytes.data, sizeof score);
		else if (field.number == PIECE_TYPE && field.value != TYPE_NORMAL)
			piece.kind = field.value == TYPE_USER_DEFINED ? TOKEN_ADDED_LATE : TOKEN_SPECIAL;
	}
	if (piece.spelling.size == 0)
		fail_damaged(&message);
	piece.score = score;
	return piece;
}

static void
read_trainer(Message message, TokenTables *tables)
{
	for (Field field; take_field(&message, &field);)
	{
		if (field.number == TRAINER_METHOD && field.value != METHOD_UNIGRAM &&
			field.value != METHOD_BPE)
			fail(FAULT_UNSUPPORTED, "%s is neither a unigram nor a BPE model", message.file);
		if (field.number == TRAINER_SPACE_AS_SUFFIX && field.value)
			fail(FAULT_UNSUPPORTED, "%s puts spaces at the ends of pieces", message.file);
		if (field.number == TRAINER_METHOD)
			tables->unigram = field.value == METHOD_UNIGRAM;
		if (field.number == TRAINER_BYTE_FALLBACK)
			tables->byte_fallback = field.value;
	}
}

static void
read_normalizer(Message message, Bytes *map, SpaceRules *spaces)
{
	for (Field field; take_field(&message, &field);)
	{
		if (field.number == NORMALIZER_CHARSMAP)
			*map = field.bytes;
		else if (field.number == NORMALIZER_PREFIX)
			spaces->prefix = field.value;
		else if (field.number == NORMALIZER_COLLAPSE)
			spaces->collapse = field.value;
		else if (field.number == NORMALIZER_MARK_SPACES && !field.value)
			fail(FAULT_UNSUPPORTED, "%s does not mark spaces", message.file);
	}
}

void
sentencepiece_read(TokenDraft *draft, Bytes file, const char *name, TokenSet *set)
{
	TokenTables *tables = &draft->tables;
	Message model = {file, name};
	Step step = {.kind = STEP_CHARSMAP, .spaces = {.prefix = true, .collapse = true}};
	Bytes map = {0};
	bool complete = false;

	tables->unigram = true;
	for (Field field; take_field(&model, &field);)
	{
		Message part = {field.bytes, name};

		if (field.number == MODEL_PIECE)
			draft_add_token(draft, set, set->count, read_piece(part));
		else if (field.number == MODEL_TRAINER)
			read_trainer(part, tables);
		else if (field.number == MODEL_NORMALIZER)
			read_normalizer(part, &map, &step.spaces);

		/* The normaliser is written last, so a file that is cut between fields lacks it. */
		complete |= field.number == MODEL_NORMALIZER;
	}
	if (set->count == 0 || !complete)
		fail_damaged(&model);
	charsmap_check(map);
	step.data = draft_store(draft, map);
	draft_add_step(draft, step);
	draft->normalizer_count = tables->step_count;
	draft->merge_by_score = true;
	tables->fuse_unknown = true;
	tables->float_sums = true;
	tables->strip_space = step.spaces.prefix;
}
