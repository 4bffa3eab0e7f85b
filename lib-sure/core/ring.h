/*
 * A ring of variable-sized frames with one writer and one reader. Each end keeps its position and
 * the geometry to itself, and reads only the other end's index from shared memory. Whatever that
 * index or a frame holds, neither end leaves the ring. Positions count bytes and never wrap.
 */
#pragma once

#include "abi/wire.h"

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>

/* A frame starts with its size in 32 bits. Size 0 says: go on at the start of the ring. */
#define RING_ALIGN 64UL
#define RING_FIRST_LAP (8 * SURE_KIB)
/* Each line was last used by the other core, so both ends ask for theirs this far ahead. */
#define RING_FETCH_AHEAD 1024

struct ring_writer {
    struct sure_ring_indexes *indexes;
    char *data;
    uint64_t position;
    uint64_t consumed; /* as last seen */
    /* It turns round after this many bytes, so a quiet ring stays in a few warm pages. */
    uint32_t lap;
    uint32_t frames;
    bool wants_room;
};

struct ring_reader {
    struct sure_ring_indexes *indexes;
    const char *data;
    uint64_t position;
    uint64_t written; /* as last seen */
};

static inline size_t ring_frame_size(size_t size)
{
    return (size + RING_ALIGN - 1) & ~(RING_ALIGN - 1);
}

/* How far the reader has got. Pairs with the release in ring_release. */
static inline uint64_t ring_consumed(struct ring_writer *ring)
{
    ring->consumed = atomic_load_explicit(&ring->indexes->consumed, memory_order_acquire);
    return ring->consumed;
}

static inline bool ring_has_room(struct ring_writer *ring, size_t size)
{
    uint64_t end = ring->position + size;
    return end - ring->consumed <= SURE_RING_SIZE || end - ring_consumed(ring) <= SURE_RING_SIZE;
}

static inline void ring_want_room(struct ring_writer *ring, bool wanted)
{
    ring->wants_room = wanted;
    atomic_store_explicit(&ring->indexes->wants_room, wanted, memory_order_relaxed);
    /* Pairs with port_flush: either the reader sees the wish, or our next look sees the room. */
    atomic_thread_fence(memory_order_seq_cst);
}

/* Takes `size` bytes, the first four of which it fills in. NULL if the ring is full. */
static inline char *ring_reserve(struct ring_writer *ring, size_t size)
{
    size = ring_frame_size(size);
    size_t offset = ring->position % SURE_RING_SIZE;
    size_t rest = SURE_RING_SIZE - offset;
    bool turn = offset + size > ring->lap;

    if (!ring_has_room(ring, turn ? rest + size : size)) {
        if (!ring->wants_room) {
            ring->lap = ring->lap < SURE_RING_SIZE ? 2 * ring->lap : ring->lap;
            ring_want_room(ring, true);
        }
        turn = size > rest;
        if (!ring_has_room(ring, turn ? rest + size : size))
            return NULL;
    }
    if (ring->wants_room)
        ring_want_room(ring, false);

    if (turn) {
        *(uint32_t *)(ring->data + offset) = 0;
        ring->position += rest;
        offset = 0;
    }
    *(uint32_t *)(ring->data + offset) = size;
    ring->position += size;
    ring->frames++;
    const char *ahead = ring->data + (offset + RING_FETCH_AHEAD) % SURE_RING_SIZE;
    __asm__("prefetchw %0; prefetchw %1" : : "m"(ahead[0]), "m"(ahead[RING_ALIGN]));
    return ring->data + offset;
}

/* Shows the reader all that was reserved. Pairs with the acquire in ring_peek. */
static inline void ring_publish(struct ring_writer *ring)
{
    atomic_store_explicit(&ring->indexes->frames, ring->frames, memory_order_relaxed);
    atomic_store_explicit(&ring->indexes->written, ring->position, memory_order_release);
}

/* Finds the next frame. Returns its size, 0 if there is none, or -EPROTO. */
static inline long ring_peek(struct ring_reader *ring, const char **frame)
{
    if (ring->position == ring->written) {
        ring->written = atomic_load_explicit(&ring->indexes->written, memory_order_acquire);
        if (ring->position == ring->written)
            return 0;
    }
    size_t offset = ring->position % SURE_RING_SIZE;
    __builtin_prefetch(ring->data + offset + RING_ALIGN);
    size_t size = *(const volatile uint32_t *)(ring->data + offset);
    if (size == 0) {
        ring->position += SURE_RING_SIZE - offset;
        offset = 0;
        size = *(const volatile uint32_t *)ring->data;
    }
    uint64_t available = ring->written - ring->position;
    if (size == 0 || size % RING_ALIGN || size > SURE_RING_SIZE - offset || size > available ||
        available > SURE_RING_SIZE)
        return -EPROTO;
    *frame = ring->data + offset;
    if (available > RING_FETCH_AHEAD + RING_ALIGN) {
        __builtin_prefetch(*frame + RING_FETCH_AHEAD);
        __builtin_prefetch(*frame + RING_FETCH_AHEAD + RING_ALIGN);
    }
    return (long)size;
}

static inline void ring_skip(struct ring_reader *ring, size_t frame_size)
{
    ring->position += frame_size;
}

/* Gives the skipped frames back to the writer. */
static inline void ring_release(struct ring_reader *ring)
{
    atomic_store_explicit(&ring->indexes->consumed, ring->position, memory_order_release);
}
