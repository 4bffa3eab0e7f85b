/*
 * Inside the engine: the values that were read most lately, of all stores, so that a get need not
 * leave the submitting thread. Any thread may make a record; all else here is that thread's alone.
 *
 * A write takes its key out when it is submitted. A call's record goes in when the call is done,
 * and only if no write to the key can have come after what it saw. So the cache holds only what is
 * on disk, and never answers with less than the file would.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

struct store;

/* What a key holds, or a page of keys. */
struct record {
    struct record *next; /* in its bucket */
    TAILQ_ENTRY(record) age;
    const struct store *store;
    uint64_t hash;
    int64_t expires; /* as in the file, but 0 for never */
    uint32_t holders, size;
    uint16_t key_size;
    bool is_absent;
    char bytes[]; /* the value, then the key */
};

/* Returns it with one holder, or NULL without memory. */
struct record *record_new(const char *key, size_t key_size, const void *value, size_t size);
/* NULL is fine. */
void record_release(struct record *record);

uint64_t cache_hash(const char *key, size_t size);
/* Returns the key's record with one more holder, or NULL. */
struct record *cache_find(const struct store *store, uint64_t hash, const char *key, size_t size);

/* These two give the ticket for cache_offer. */
uint64_t cache_begin_read(uint64_t hash);
uint64_t cache_begin_write(const struct store *store, uint64_t hash, bool *was_cached);
/* A store's writes end in the order in which they began. */
void cache_end_write(uint64_t hash);
void cache_offer(const struct store *store, uint64_t hash, uint64_t ticket, struct record *record);
