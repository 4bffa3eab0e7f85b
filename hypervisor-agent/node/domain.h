/*
 * A security domain: its pool, its members, and the links between them. Who is linked to whom is
 * kept here in private. The agent writes the pool freely but believes nothing that it reads there.
 */
#pragma once

#include "core/link.h"
#include "node/rate.h"

#include <ev.h>
#include <sys/queue.h>

/* An instance, or the gateway's presence in one domain. */
struct member {
    struct domain *domain;
    uint32_t id, seat;
    uint32_t links, max_links;
    /* Passes on a message from the agent. It may not call back into the domain. */
    void (*tell)(struct member *, enum sure_control_kind, const struct sure_control *);
    /* Called when the agent's doorbell has rung, if not NULL. */
    void (*poll)(struct member *);
    LIST_ENTRY(member) entry;
};

struct cell {
    enum { CELL_FREE, CELL_SEAT, CELL_LINK } use;
    struct member *ends[2]; /* by enum link_end; NULL once that member has let go */
    uint32_t target, service;
    int doorbell; /* a seat's; 0 until first needed, then kept for whoever sits there next */
};

struct domain {
    char *name;
    uint32_t number;
    int pool_file;
    int cpu_group; /* see cpu_share.h */
    struct sure_port port;
    struct cell *cells;
    uint32_t cells_used, next_id;
    LIST_HEAD(, member) members;
    ev_io doorbell;
    ev_timer upkeep;
    struct member gateway;
    struct rate printing, restarting;
};

/* These return 0 or -errno. */
int domain_open(struct domain *domain, const char *name, uint32_t number);
/* Gives a member its id and seat. The caller has set its limits and callbacks. */
int domain_join(struct domain *domain, struct member *member);
int domain_link(struct member *caller, struct member *callee, uint32_t target, uint32_t service);

/* For a member whose process has exited: frees its buffers and seat, and tells its peers. */
void domain_leave(struct member *member);
/* A member has let go of a link whose peer left. False if it holds no such link. */
bool domain_unlink(struct member *member, uint32_t cell);

/* The other end of one of the member's links, or NULL. */
struct member *domain_peer(const struct member *member, uint32_t cell);
/* Whether it has a link to this target, with its peer alive. */
bool domain_is_calling(const struct member *member, uint32_t target);
bool domain_is_linked(const struct member *member, uint32_t seat);

struct sure_seat *domain_seat(const struct member *member);
