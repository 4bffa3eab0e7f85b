/* Messages that quote what a user wrote. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#define TEXT_DIGITS "0123456789"
#define TEXT_LOWER "abcdefghijklmnopqrstuvwxyz"
#define TEXT_UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* Enough of a user's text to know it by. Use it in a format. */
#define TEXT_QUOTED "'%.100s'"

/*
 * Write one line, "WHERE: message" or "sure: message", to standard error, with all that a terminal
 * would obey or hide spelled as an escape. They return false, for the caller to pass on.
 */
bool text_complain_at(const char *where, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));
bool text_complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Sends those lines elsewhere, until it is called with NULL. */
void text_divert(FILE *stream);

/* Writes any bytes with the same escapes. */
void text_print_escaped(FILE *stream, const char *text, size_t size);

/* Whether `text` is not empty and has no character outside `alphabet`. */
bool text_made_of(const char *text, const char *alphabet);
bool text_has_control(const char *text);

/* A search for what was meant. Set `typed`, then offer each candidate. */
struct text_nearest {
    const char *typed;
    const char *best;
    size_t distance;
};

/* Returns whether the candidate is the best so far. */
bool text_offer(struct text_nearest *nearest, const char *candidate);
