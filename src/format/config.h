/*
 * Checked reading of JSON from checkpoints. A key that is absent or null gives the fallback;
 * one of the wrong type or out of range fails with its name. `object` may be NULL.
 */
#ifndef FORMAT_CONFIG_H
#define FORMAT_CONFIG_H

#include <limits.h>

/*
 * The server exports a json_object() of its own, which a call from here would reach instead.
 * So Jansson's is hidden: make an object with json_pack("{}").
 */
#define json_object hidden_json_object
#include <jansson.h>
#undef json_object

#include "base/arena.h"

/* As a fallback: the key must be there. */
#define REQUIRED INT_MIN

void free_json_with(json_t *json, Arena *arena);

/* Parses a JSON object that lives as long as the arena; `name` is for messages. */
json_t *config_parse(Bytes text, const char *name, Arena *arena);

/* NULL if absent or null. */
json_t *config_get(const json_t *object, const char *key);

int config_int(const json_t *object, const char *key, int fallback, int least, int most);
double config_number(const json_t *object, const char *key, double fallback, double least,
					 double most);
bool config_bool(const json_t *object, const char *key, bool fallback);
const char *config_string(const json_t *object, const char *key, const char *fallback);

#endif
