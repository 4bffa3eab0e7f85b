/* The cluster's key, which is all that makes a node a member. Any thread may seal and unseal. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>

#define SEAL_KEY_SIZE 32

/* If it fails, says why. */
bool seal_read_key(const char *path);
/* A key of its own for each purpose. */
void seal_derive(const char *purpose, unsigned char key[SEAL_KEY_SIZE]);

/* A value that is of no use without the key, or under another name, in base64. Caller frees. */
char *seal_value(const char *name, const json_t *value);
/* NULL if it was not sealed so. */
json_t *seal_open(const char *name, const char *text);
