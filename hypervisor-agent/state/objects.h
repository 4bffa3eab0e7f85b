/* Deployed images, each in a file named by its SHA-256. All that fail have said why. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#define OBJECTS_FOLDER "objects"

/* The caller frees what these two return. */
char *objects_path(const char *state, const char *hash);
/* Copies a file in, to outlast a loss of power if `lasting`. Returns its hash, or NULL. */
char *objects_add(const char *state, const char *file, bool lasting);
/* Whether a file is the same as a stored one. Reads neither if both stand as they did last time. */
bool objects_match(const char *state, const char *hash, const char *file);

/* Whether it is there, and as it was stored. */
bool objects_check(const char *state, const char *hash);

/* Removes all but the keys of `wanted`, unless somebody holds them. */
void objects_collect(const char *state, const json_t *wanted);
/* Keeps them all until the process ends. */
void objects_hold(const char *state);
