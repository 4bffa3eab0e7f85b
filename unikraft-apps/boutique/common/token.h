/* Unguessable names, for sessions, orders, payments and parcels. */
#ifndef BOUTIQUE_TOKEN_H
#define BOUTIQUE_TOKEN_H

#include <stdbool.h>
#include <stddef.h>

/* Each of its characters carries five random bits. */
#define TOKEN_ALPHABET "0123456789ABCDEFGHJKMNPQRSTVWXYZ"

/* Fills `size` bytes, the last with a NUL. False if there is no randomness to be had. */
bool token_make(char *token, size_t size);

#endif
