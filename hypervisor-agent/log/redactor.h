/*
 * Replaces secret values in a stream of text, however it is cut into pieces. Both come from a
 * tenant, so the time is linear in the text whatever they hold (Aho-Corasick).
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define REDACTOR_MARK "[secret]"

struct redactor;

/* One stream's progress. It starts as zeros, bar `emit`. */
struct redaction {
    void (*emit)(struct redaction *, const char *text, size_t size);
    uint32_t state;                  /* stands for the bytes held back, which may begin a secret */
    uint64_t released;               /* how many came before them */
    uint64_t hidden_from, hidden_to; /* the positions that are known to be secret */
    bool is_marked;
};

/* Each entry is "NAME=value", and is copied. NULL, which hides nothing, if there is none. */
struct redactor *redactor_create(char *const *entries, size_t count);
void redactor_free(struct redactor *redactor);

void redactor_feed(const struct redactor *redactor, struct redaction *stream, const char *text,
                   size_t size);
/* Releases what is held back, since no more will come. */
void redactor_finish(const struct redactor *redactor, struct redaction *stream);
