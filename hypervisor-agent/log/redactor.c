#include "log/redactor.h"

#include "host/host.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* A shorter part of a secret, such as the "}" of a JSON key, is too common to hide by itself. */
#define MIN_PART 8
#define ROOT 0

/* The start of one or more patterns. */
struct state {
    const char *text;
    uint32_t length, parent;
    uint32_t fallback; /* its longest proper suffix that is a state too */
    uint32_t match;    /* the length of the longest pattern that it ends with, or 0 */
};

struct pattern {
    const char *text;
    uint32_t length, reached;
};

struct redactor {
    char *values;
    size_t values_size;
    struct state *states;
    uint32_t state_count;
    uint32_t *children; /* a hash table, by parent and last byte */
    unsigned hash_bits;
    uint64_t multiplier; /* random, so that a tenant cannot choose collisions */
};

static uint32_t *child_of(const struct redactor *redactor, uint32_t parent, char byte)
{
    uint64_t key = (uint64_t)parent << 8 | (unsigned char)byte;
    for (size_t slot = key * redactor->multiplier >> (64 - redactor->hash_bits);; slot++) {
        uint32_t *child = &redactor->children[slot & ((1UL << redactor->hash_bits) - 1)];
        const struct state *state = &redactor->states[*child];
        if (*child == ROOT || (state->parent == parent && state->text[state->length - 1] == byte))
            return child;
    }
}

static uint32_t advance(const struct redactor *redactor, uint32_t state, char byte)
{
    uint32_t child;
    while (!(child = *child_of(redactor, state, byte)) && state != ROOT)
        state = redactor->states[state].fallback;
    return child;
}

static void extend(struct redactor *redactor, struct pattern *pattern, uint32_t length)
{
    uint32_t parent = pattern->reached;
    char byte = pattern->text[length - 1];
    uint32_t *child = child_of(redactor, parent, byte);
    if (*child == ROOT) {
        uint32_t fallback =
            parent == ROOT ? ROOT : advance(redactor, redactor->states[parent].fallback, byte);
        redactor->states[redactor->state_count] = (struct state){
            pattern->text, length, parent, fallback, redactor->states[fallback].match};
        *child = redactor->state_count++;
    }
    if (length == pattern->length)
        redactor->states[*child].match = length;
    pattern->reached = *child;
}

/* One length at a time, since a state's fallback is shorter than it. */
static void add_patterns(struct redactor *redactor, struct pattern *patterns, size_t count)
{
    size_t most_states = 1;
    for (size_t i = 0; i < count; i++)
        most_states += patterns[i].length;
    redactor->states = host_calloc(most_states, sizeof *redactor->states);
    redactor->state_count = 1;
    redactor->hash_bits = 65 - __builtin_clzl(most_states);
    redactor->children = host_calloc(1UL << redactor->hash_bits, sizeof *redactor->children);
    arc4random_buf(&redactor->multiplier, sizeof redactor->multiplier);
    redactor->multiplier |= 1;

    for (uint32_t length = 1; count; length++) {
        size_t unfinished = 0;
        for (size_t i = 0; i < count; i++) {
            extend(redactor, &patterns[i], length);
            if (patterns[i].length > length)
                patterns[unfinished++] = patterns[i];
        }
        count = unfinished;
    }
}

static struct pattern trimmed(const char *text, size_t length)
{
    for (; length && isspace((unsigned char)*text); length--)
        text++;
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    return (struct pattern){text, length, ROOT};
}

/* A value's lines count too, as a function may print them one by one. Returns the list's end. */
static struct pattern *list_patterns(struct pattern *end, const char *value)
{
    *end = trimmed(value, strlen(value));
    bool has_lines = memchr(end->text, '\n', end->length);
    end += end->length > 0;
    while (has_lines && *value) {
        size_t length = strcspn(value, "\n");
        *end = trimmed(value, length);
        end += end->length >= MIN_PART;
        value += length + (value[length] == '\n');
    }
    return end;
}

struct redactor *redactor_create(char *const *entries, size_t count)
{
    if (!count)
        return NULL;
    struct redactor *redactor = host_calloc(1, sizeof *redactor);
    for (size_t i = 0; i < count; i++)
        redactor->values_size += strlen(entries[i]) + 1;
    char *value = redactor->values = host_calloc(redactor->values_size, 1);
    struct pattern *patterns =
        host_calloc(count + redactor->values_size / MIN_PART + 1, sizeof *patterns);
    struct pattern *end = patterns;
    for (size_t i = 0; i < count; i++) {
        const char *equals = strchr(entries[i], '=');
        char *next = stpcpy(value, equals ? equals + 1 : "") + 1;
        end = list_patterns(end, value);
        value = next;
    }
    add_patterns(redactor, patterns, end - patterns);
    free(patterns);
    return redactor;
}

void redactor_free(struct redactor *redactor)
{
    if (!redactor)
        return;
    explicit_bzero(redactor->values, redactor->values_size);
    free(redactor->values);
    free(redactor->states);
    free(redactor->children);
    free(redactor);
}

/* If the next byte to release is secret, says so, once for a run of them. */
static bool mark(struct redaction *stream)
{
    bool is_hidden =
        stream->released >= stream->hidden_from && stream->released < stream->hidden_to;
    if (is_hidden && !stream->is_marked)
        stream->emit(stream, REDACTOR_MARK, strlen(REDACTOR_MARK));
    stream->is_marked |= is_hidden;
    return is_hidden;
}

static void release(struct redaction *stream, const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++, stream->released++) {
        if (mark(stream))
            continue;
        stream->is_marked = false;
        stream->emit(stream, &text[i], 1);
    }
}

/* Two matches in what is held back become one, with all that lies between them. */
static void hide_last(struct redaction *stream, const struct state *held, uint32_t length)
{
    uint64_t end = stream->released + held->length;
    if (stream->hidden_to <= stream->released || end - length < stream->hidden_from)
        stream->hidden_from = end - length;
    stream->hidden_to = end;
    mark(stream);
}

void redactor_feed(const struct redactor *redactor, struct redaction *stream, const char *text,
                   size_t size)
{
    if (!redactor) {
        stream->emit(stream, text, size);
        return;
    }
    for (size_t i = 0; i < size; i++) {
        const struct state *held = &redactor->states[stream->state];
        stream->state = advance(redactor, stream->state, text[i]);
        const struct state *next = &redactor->states[stream->state];
        if (stream->state == ROOT) {
            release(stream, held->text, held->length);
            release(stream, &text[i], 1);
        } else {
            release(stream, held->text, held->length + 1 - next->length);
        }
        if (next->match)
            hide_last(stream, next, next->match);
    }
}

void redactor_finish(const struct redactor *redactor, struct redaction *stream)
{
    if (!redactor)
        return;
    const struct state *held = &redactor->states[stream->state];
    if (held->length >= MIN_PART) /* its writer died in the middle of a secret */
        hide_last(stream, held, held->length);
    release(stream, held->text, held->length);
    *stream = (struct redaction){.emit = stream->emit};
}
