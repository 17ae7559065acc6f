/* Typed and bounded access to Jansson values. */
#include "format/config.h"

#include <math.h>
#include <string.h>

static void
release_json(void *json)
{
	json_decref(json);
}

void
free_json_with(json_t *json, Arena *arena)
{
	arena_defer(arena, release_json, json);
}

static void
look_for_cancel(void *unused)
{
	(void) unused;
	check_cancel();
}

/* A tokenizer takes long to parse. A cancel ends the input, so that Jansson frees what it made. */
static size_t
next_bytes(void *buffer, size_t size, void *argument)
{
	Bytes *rest = argument;
	Fault fault;

	size = LESSER(size, rest->size);
	if (size == 0 || !attempt(look_for_cancel, NULL, &fault))
		return 0;
	memcpy(buffer, rest->data, size);
	*rest = (Bytes){rest->data + size, rest->size - size};
	return size;
}

json_t *
config_parse(Bytes text, const char *name, Arena *arena)
{
	json_error_t error;
	Bytes again = text;
	json_t *json = json_load_callback(next_bytes, &text, JSON_ALLOW_NUL, &error);

	/* transformers writes 1e30 out in digits for "no limit", and jsonb does so for any number. */
	if (!json && json_error_code(&error) == json_error_numeric_overflow)
		json = json_load_callback(next_bytes, &again, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL,
								  &error);
	if (!json)
		check_cancel();
	if (!json)
		fail(json_error_code(&error) == json_error_stack_overflow ? FAULT_LIMIT : FAULT_DATA,
			 "%s is not valid JSON: %s, at line %d", name, error.text, error.line);
	free_json_with(json, arena);
	if (!json_is_object(json))
		fail(FAULT_DATA, "%s does not hold a JSON object", name);
	return json;
}

json_t *
config_get(const json_t *object, const char *key)
{
	json_t *value = json_object_get(object, key);

	return json_is_null(value) ? NULL : value;
}

double
config_number(const json_t *object, const char *key, double fallback, double least, double most)
{
	const json_t *value = config_get(object, key);

	if (!value && fallback == REQUIRED)
		fail(FAULT_DATA, "the configuration lacks \"%s\"", key);
	if (!value)
		return fallback;
	if (!json_is_number(value))
		fail(FAULT_DATA, "\"%s\" in the configuration must be a number", key);

	double number = json_number_value(value);

	if (number < least || number > most)
		fail(number > most ? FAULT_LIMIT : FAULT_DATA,
			 "\"%s\" in the configuration is %.10g, but must be from %.10g to %.10g", key, number,
			 least, most);
	return number;
}

int
config_int(const json_t *object, const char *key, int fallback, int least, int most)
{
	double number = config_number(object, key, fallback, least, most);

	if (number != floor(number))
		fail(FAULT_DATA, "\"%s\" in the configuration must be a whole number", key);
	return (int) number;
}

bool
config_bool(const json_t *object, const char *key, bool fallback)
{
	const json_t *value = config_get(object, key);

	if (value && !json_is_boolean(value))
		fail(FAULT_DATA, "\"%s\" in the configuration must be true or false", key);
	return value ? json_is_true(value) : fallback;
}

const char *
config_string(const json_t *object, const char *key, const char *fallback)
{
	const json_t *value = config_get(object, key);

	if (value && !json_is_string(value))
		fail(FAULT_DATA, "\"%s\" in the configuration must be a string", key);
	return value ? json_string_value(value) : fallback;
}
