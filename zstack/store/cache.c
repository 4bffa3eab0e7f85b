#include "store/cache.h"

#include "store/database.h"

#include "config.h"

#include <stdlib.h>
#include <string.h>

#define CAPACITY (CONFIG_SURE_STORE_CACHE_MIB * 1024UL * 1024)
#define BUCKETS (CAPACITY / 128)
#define LONGEST_CHAIN 8 /* functions choose the keys, so a collision may only cost a miss */
#define STRIPES 4096
#define MALLOC_OVERHEAD 16

/* Counts the writes to all keys of some hashes. They are equal when none is under way. */
static struct stripe {
    uint64_t begun, ended;
} stripes[STRIPES];

static struct record *buckets[BUCKETS];
static TAILQ_HEAD(, record) by_age = TAILQ_HEAD_INITIALIZER(by_age);
static size_t used;

struct record *record_new(const char *key, size_t key_size, const void *value, size_t size)
{
    struct record *record = malloc(sizeof *record + size + key_size);
    if (!record)
        return NULL;
    *record = (struct record){.holders = 1, .size = size, .key_size = key_size};
    if (size)
        memcpy(record->bytes, value, size);
    memcpy(record->bytes + size, key, key_size);
    return record;
}

void record_release(struct record *record)
{
    if (record && !--record->holders)
        free(record);
}

/* FNV-1a. */
uint64_t cache_hash(const char *key, size_t size)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ (unsigned char)key[i]) * 0x100000001b3;
    return hash;
}

static size_t weight(const struct record *record)
{
    return sizeof *record + record->size + record->key_size + MALLOC_OVERHEAD;
}

/* Where the store's one record of this hash is, or else the chain's end. NULL if that is full. */
static struct record **place_of(const struct store *store, uint64_t hash)
{
    uint64_t mixed = (hash ^ (uintptr_t)store) * 0x9e3779b97f4a7c15;
    struct record **place = &buckets[(mixed >> 32) % BUCKETS];
    for (int i = 0; i < LONGEST_CHAIN; i++, place = &(*place)->next)
        if (!*place || ((*place)->hash == hash && (*place)->store == store))
            return place;
    return NULL;
}

static bool evict(const struct store *store, uint64_t hash)
{
    struct record **place = place_of(store, hash), *record = place ? *place : NULL;
    if (!record)
        return false;
    *place = record->next;
    TAILQ_REMOVE(&by_age, record, age);
    used -= weight(record);
    record_release(record);
    return true;
}

struct record *cache_find(const struct store *store, uint64_t hash, const char *key, size_t size)
{
    struct record **place = place_of(store, hash), *record = place ? *place : NULL;
    if (!record || record->key_size != size ||
        memcmp(record->bytes + record->size, key, size) != 0 ||
        (record->expires && record->expires <= store_wall_ms()))
        return NULL;
    TAILQ_REMOVE(&by_age, record, age);
    TAILQ_INSERT_TAIL(&by_age, record, age);
    record->holders++;
    return record;
}

uint64_t cache_begin_read(uint64_t hash)
{
    return stripes[hash % STRIPES].ended;
}

uint64_t cache_begin_write(const struct store *store, uint64_t hash, bool *was_cached)
{
    *was_cached = evict(store, hash);
    return ++stripes[hash % STRIPES].begun;
}

void cache_end_write(uint64_t hash)
{
    stripes[hash % STRIPES].ended++;
}

void cache_offer(const struct store *store, uint64_t hash, uint64_t ticket, struct record *record)
{
    if (ticket != stripes[hash % STRIPES].begun || weight(record) > CAPACITY)
        return;
    evict(store, hash);
    while (used + weight(record) > CAPACITY)
        evict(TAILQ_FIRST(&by_age)->store, TAILQ_FIRST(&by_age)->hash);
    struct record **place = place_of(store, hash);
    if (!place)
        return;
    record->store = store;
    record->hash = hash;
    record->holders++;
    *place = record;
    TAILQ_INSERT_TAIL(&by_age, record, age);
    used += weight(record);
}
