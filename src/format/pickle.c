/* The pickle stack machine, for the binary opcodes of protocols 2 to 5 that plain data needs. */
#include "format/pickle.h"

#include <string.h>

/* A state dictionary takes about 40 for each tensor. */
#define MAX_OPERATIONS 2000000

enum
{
	MARK = '(',
	EMPTY_TUPLE = ')',
	STOP = '.',
	BINFLOAT = 'G',
	BININT = 'J',
	BININT1 = 'K',
	BININT2 = 'M',
	NONE = 'N',
	BINPERSID = 'Q',
	REDUCE = 'R',
	BINSTRING = 'T',
	SHORT_BINSTRING = 'U',
	BINUNICODE = 'X',
	EMPTY_LIST = ']',
	APPEND = 'a',
	BUILD = 'b',
	GLOBAL = 'c',
	APPENDS = 'e',
	BINGET = 'h',
	LONG_BINGET = 'j',
	BINPUT = 'q',
	LONG_BINPUT = 'r',
	SETITEM = 's',
	TUPLE = 't',
	SETITEMS = 'u',
	EMPTY_DICT = '}',
	PROTO = 0x80,
	TUPLE1 = 0x85,
	TUPLE2 = 0x86,
	TUPLE3 = 0x87,
	NEWTRUE = 0x88,
	NEWFALSE = 0x89,
	LONG1 = 0x8a,
	SHORT_BINUNICODE = 0x8c,
	STACK_GLOBAL = 0x93,
	MEMOIZE = 0x94,
	FRAME = 0x95,
};

typedef struct Machine
{
	PickleReader *reader;
	PickleValue stack; /* a NULL item is a mark */
	PickleValue memo;
} Machine;

static _Noreturn void
damaged(const Machine *machine)
{
	fail(FAULT_DATA, "%s is damaged or is not a PyTorch checkpoint: bad pickle at byte %zu",
		 machine->reader->name, machine->reader->position);
}

static const char *
take(Machine *machine, size_t size)
{
	PickleReader *reader = machine->reader;

	if (size > reader->input.size - reader->position)
		fail(FAULT_DATA, "%s is truncated: its pickle ends early", reader->name);
	reader->position += size;
	return reader->input.data + reader->position - size;
}

static uint64_t
take_unsigned(Machine *machine, size_t size)
{
	uint64_t number = 0;

	memcpy(&number, take(machine, size), size);
	return number;
}

static const char *
take_string(Machine *machine, size_t size)
{
	const char *start = take(machine, size);

	if (memchr(start, '\0', size))
		damaged(machine);
	return arena_printf(machine->reader->arena, "%.*s", (int) size, start);
}

static const char *
take_line(Machine *machine)
{
	const PickleReader *reader = machine->reader;
	const char *start = reader->input.data + reader->position;
	const char *end = memchr(start, '\n', reader->input.size - reader->position);
	const char *line = take_string(machine, end ? (size_t) (end - start) : SIZE_MAX);

	take(machine, 1);
	return line;
}

static void
append(Machine *machine, PickleValue *list, PickleValue *item)
{
	list->items = arena_grow(machine->reader->arena, list->items, &list->capacity, list->count + 1,
							 sizeof item);
	list->items[list->count++] = item;
}

static PickleValue *
push(Machine *machine, PickleValue value)
{
	PickleValue *copy = arena_copy(machine->reader->arena, &value, 1, sizeof value);

	append(machine, &machine->stack, copy);
	return copy;
}

static PickleValue *
top(const Machine *machine)
{
	if (machine->stack.count == 0 || !machine->stack.items[machine->stack.count - 1])
		damaged(machine);
	return machine->stack.items[machine->stack.count - 1];
}

static PickleValue *
pop(Machine *machine)
{
	PickleValue *value = top(machine);

	machine->stack.count--;
	return value;
}

static const PickleValue *
pop_kind(Machine *machine, PickleKind kind)
{
	if (top(machine)->kind != kind)
		damaged(machine);
	return pop(machine);
}

static PickleValue
pop_sequence(Machine *machine, size_t count)
{
	PickleValue **items = NEW(machine->reader->arena, PickleValue *, count);

	for (size_t i = count; i > 0; i--)
		items[i - 1] = pop(machine);
	return (PickleValue){PICKLE_SEQUENCE, .items = items, .count = count, .capacity = count};
}

static PickleValue
pop_to_mark(Machine *machine)
{
	size_t start = machine->stack.count;

	while (start > 0 && machine->stack.items[start - 1])
		start--;
	if (start == 0)
		damaged(machine);

	PickleValue sequence = pop_sequence(machine, machine->stack.count - start);

	machine->stack.count--;
	return sequence;
}

static void
extend_top(Machine *machine, PickleKind kind, PickleValue added)
{
	PickleValue *target = top(machine);

	if (target->kind != kind || (kind == PICKLE_DICT && added.count % 2 != 0))
		damaged(machine);
	for (size_t i = 0; i < added.count; i++)
		append(machine, target, added.items[i]);
}

/* Python numbers its memo without gaps, though it once began at 1. */
static void
remember(Machine *machine, size_t index)
{
	if (index > machine->memo.count + 1)
		damaged(machine);
	while (index >= machine->memo.count)
		append(machine, &machine->memo, NULL);
	machine->memo.items[index] = top(machine);
}

static void
recall(Machine *machine, size_t index)
{
	if (index >= machine->memo.count || !machine->memo.items[index])
		damaged(machine);
	append(machine, &machine->stack, machine->memo.items[index]);
}

static void
push_integer(Machine *machine, size_t size, bool has_sign)
{
	if (size > sizeof(int64_t))
	{
		take(machine, size);
		push(machine, (PickleValue){.kind = PICKLE_OTHER});
		return;
	}

	uint64_t bits = take_unsigned(machine, size);
	uint64_t sign = has_sign && size > 0 ? (uint64_t) 1 << (8 * size - 1) : 0;

	push(machine, (PickleValue){PICKLE_INTEGER, .integer = (int64_t) ((bits ^ sign) - sign)});
}

static void
push_string(Machine *machine, size_t length_size)
{
	const char *text = take_string(machine, take_unsigned(machine, length_size));

	push(machine, (PickleValue){PICKLE_STRING, .text = text});
}

static void
push_global(Machine *machine, bool from_stack)
{
	const PickleReader *reader = machine->reader;
	const char *first = from_stack ? pop_kind(machine, PICKLE_STRING)->text : take_line(machine);
	const char *second = from_stack ? pop_kind(machine, PICKLE_STRING)->text : take_line(machine);
	const char *global = arena_printf(reader->arena, "%.100s.%.100s", from_stack ? second : first,
									  from_stack ? first : second);

	reader->check_global(global, reader->name);
	push(machine, (PickleValue){PICKLE_GLOBAL, .text = global});
}

static void
push_call(Machine *machine)
{
	PickleValue call = *pop_kind(machine, PICKLE_SEQUENCE);

	call.kind = PICKLE_CALL;
	call.text = pop_kind(machine, PICKLE_GLOBAL)->text;
	if (strcmp(call.text, "collections.OrderedDict") == 0)
		call = (PickleValue){.kind = PICKLE_DICT};
	push(machine, call);
}

static void
push_reference(Machine *machine)
{
	PickleValue reference = *pop_kind(machine, PICKLE_SEQUENCE);

	reference.kind = PICKLE_REFERENCE;
	append(machine, &machine->reader->references, push(machine, reference));
}

/* Returns false unless the opcode pushes a value that the input spells out. */
static bool
push_literal(Machine *machine, int opcode)
{
	switch (opcode)
	{
		case BINFLOAT:
		case NONE:
		case NEWTRUE:
		case NEWFALSE:
			take(machine, opcode == BINFLOAT ? sizeof(double) : 0);
			push(machine, (PickleValue){.kind = PICKLE_OTHER});
			return true;
		case BININT1:
		case BININT2:
			push_integer(machine, opcode == BININT1 ? 1 : 2, false);
			return true;
		case BININT:
		case LONG1:
			push_integer(machine, opcode == BININT ? 4 : take_unsigned(machine, 1), true);
			return true;
		case SHORT_BINSTRING:
		case SHORT_BINUNICODE:
			push_string(machine, 1);
			return true;
		case BINSTRING:
		case BINUNICODE:
			push_string(machine, 4);
			return true;
		case EMPTY_TUPLE:
		case EMPTY_LIST:
		case EMPTY_DICT:
			push(machine,
				 (PickleValue){.kind = opcode == EMPTY_DICT ? PICKLE_DICT : PICKLE_SEQUENCE});
			return true;
		default:
			return false;
	}
}

static void
step(Machine *machine, int opcode)
{
	switch (opcode)
	{
		case PROTO:
		case FRAME:
			take(machine, opcode == PROTO ? 1 : 8);
			break;
		case MARK:
			append(machine, &machine->stack, NULL);
			break;
		case TUPLE:
			push(machine, pop_to_mark(machine));
			break;
		case TUPLE1:
		case TUPLE2:
		case TUPLE3:
			push(machine, pop_sequence(machine, opcode - TUPLE1 + 1));
			break;
		case APPEND:
		case APPENDS:
			extend_top(machine, PICKLE_SEQUENCE,
					   opcode == APPEND ? pop_sequence(machine, 1) : pop_to_mark(machine));
			break;
		case SETITEM:
		case SETITEMS:
			extend_top(machine, PICKLE_DICT,
					   opcode == SETITEM ? pop_sequence(machine, 2) : pop_to_mark(machine));
			break;
		case BINPUT:
		case LONG_BINPUT:
			remember(machine, take_unsigned(machine, opcode == BINPUT ? 1 : 4));
			break;
		case MEMOIZE:
			remember(machine, machine->memo.count);
			break;
		case BINGET:
		case LONG_BINGET:
			recall(machine, take_unsigned(machine, opcode == BINGET ? 1 : 4));
			break;
		case GLOBAL:
		case STACK_GLOBAL:
			push_global(machine, opcode == STACK_GLOBAL);
			break;
		case REDUCE:
			push_call(machine);
			break;
		case BINPERSID:
			push_reference(machine);
			break;
		case BUILD: /* an object's attributes, of which none matter */
			pop(machine);
			break;
		default:
			if (!push_literal(machine, opcode))
				damaged(machine);
	}
}

const PickleValue *
pickle_read(PickleReader *reader)
{
	Machine machine = {.reader = reader};

	for (int done = 0; done < MAX_OPERATIONS; done++)
	{
		int opcode = (int) take_unsigned(&machine, 1);

		if (opcode == STOP)
			return pop(&machine);
		check_cancel();
		step(&machine, opcode);
	}
	fail(FAULT_LIMIT, "the pickle in %s has more than %d operations", reader->name, MAX_OPERATIONS);
}
