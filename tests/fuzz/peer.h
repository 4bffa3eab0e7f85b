/* The far end of one link, played by a fuzz target with the core's own code. */
#pragma once

#include "core/link.h"
#include "fuzz.h"

/* Every byte that a peer puts in a body, and after it up to the end of the page. */
#define PEER_BYTE 0x5a

struct peer {
    struct sure_port port;
    struct sure_link link;
    bool is_up;
    uint64_t calls[256]; /* the latest that it has seen, or made */
    uint32_t call_count;
};

/* `link` is as the peer hears of it. Returns what the other end should hear. */
struct sure_control peer_up(struct peer *peer, char *pool, uint32_t id, uint32_t seat,
                            struct sure_control link, enum link_end end);
/* It dies, and the agent sweeps up after it. */
void peer_down(struct peer *peer);

/* These return false if the ring or the pool is full. `size` is taken modulo a few steps. */
bool peer_call(struct peer *peer, const struct step *step);
bool peer_reply(struct peer *peer, const struct step *step);

/* Like link_peek, but it takes the message, and notes its call if it is a callee. */
int peer_receive(struct peer *peer, struct sure_message *message);

/* The ownership word of a step. */
uint64_t pool_word(char *pool, uint32_t step);
bool pool_is_free(char *pool);
