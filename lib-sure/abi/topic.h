/*
 * Topics and the filters that match them, as in MQTT: levels between slashes, where "+" stands for
 * one level and a last "#" for any number, none included. An event is a call whose head starts with
 * HEAD_TOPIC.
 */
#pragma once

#include "abi/head.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HEAD_TOPIC ":topic"
#define HEAD_RETAIN ":retain"
#define TOPIC_MAX_SIZE 1023
/* An app's subscriptions: each is a target in 16 bits, then a filter with its NUL. */
#define TOPIC_MAX_TABLE 16384
#define TOPIC_OF_SCHEDULE "$schedule"
#define TOPIC_EXPORT_TARGET ":export" /* subscribes for the clients outside */

static inline const char *topic_level_end(const char *level)
{
    while (*level && *level != '/')
        level++;
    return level;
}

static inline bool topic_level_is(const char *level, char wildcard)
{
    return level[0] == wildcard && (!level[1] || level[1] == '/');
}

static inline bool topic_is_valid(const char *text, bool is_filter)
{
    const char *c = text;
    for (; *c && c - text < TOPIC_MAX_SIZE; c++) {
        bool is_whole_level = (c == text || c[-1] == '/') && topic_level_is(c, *c);
        if ((*c == '+' || *c == '#') && !(is_filter && is_whole_level && (*c == '+' || !c[1])))
            return false;
        if ((unsigned char)*c < ' ' || *c == 0x7f)
            return false;
    }
    return c > text && !*c;
}

/* Whether a filter matches a topic; or, given another filter, all that that one does. */
static inline bool topic_matches(const char *filter, const char *topic)
{
    for (;; filter++, topic++) {
        if (*filter == '#')
            return true;
        if (*filter == '+' && *topic != '#') {
            filter++;
            topic = topic_level_end(topic);
        }
        for (; *filter && *filter != '/' && *filter == *topic; filter++)
            topic++;
        if (!*topic)
            return !*filter || (filter[0] == '/' && filter[1] == '#');
        if (*filter != '/' || *topic != '/')
            return false;
    }
}

static inline bool topic_heads(const char *head, size_t head_size)
{
    return head_starts_with(head, head_size, HEAD_TOPIC);
}

/* Moves past the next subscription that matches, and returns its target; or -1. Zeros end a table.
 */
static inline int topic_next_subscriber(const char **table, const char *topic)
{
    for (const char *filter; *(filter = *table + sizeof(uint16_t));) {
        uint16_t target;
        __builtin_memcpy(&target, *table, sizeof target);
        for (*table = filter; *(*table)++;)
            continue;
        if (topic_matches(filter, topic))
            return target;
    }
    return -1;
}
