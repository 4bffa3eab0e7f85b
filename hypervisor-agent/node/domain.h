/*
 * A security domain: its pool, its members, and the links between them. Who is linked to whom is
 * kept here in private. The agent writes the pool freely but believes nothing that it reads there.
 */
#pragma once

#include "core/link.h"
#include "log/rate.h"

#include <ev.h>
#include <sys/queue.h>

/* An instance, or the gateway's presence in one domain. */
struct member {
    struct domain *domain;
    uint32_t id, seat;
    uint32_t links, max_links;
    LIST_HEAD(, cell) cells[2]; /* of its links, by the end that it has */
    /* Passes on a message from the agent. It may not call back into the domain. */
    void (*tell)(struct member *, enum sure_control_kind, const struct sure_control *);
    /* Called when the agent's doorbell has rung, if not NULL. */
    void (*poll)(struct member *);
    LIST_ENTRY(member) entry;
};

struct cell {
    enum { CELL_FREE, CELL_SEAT, CELL_LINK } use;
    int doorbell; /* a seat's; 0 until first needed, then kept for whoever sits there next */
    bool gateway_has_doorbell;
    struct member *sitter;
    struct member *ends[2]; /* by enum link_end; NULL once that member has let go */
    LIST_ENTRY(cell) of_end[2];
    uint32_t target, service, parent; /* as in struct sure_control */
    uint32_t requests_counted;        /* by the scaler */
    int refusal;                      /* that the gateway now gives its calls */
    bool is_draining, has_follow_ups;
};

#define DOMAIN_EACH_LINK(cell, member, end) LIST_FOREACH (cell, &(member)->cells[end], of_end[end])

struct domain {
    char *name;
    uint32_t number;
    bool trusted;
    uint32_t releases; /* it closes with the last */
    int pool_file;
    int cpu_group; /* see cpu_share.h */
    struct sure_port port;
    struct cell *cells;
    uint32_t cells_used, next_id;
    LIST_HEAD(, member) members;
    ev_io doorbell;
    ev_timer upkeep;
    struct member gateway;
    struct rate printing, tracing, restarting, stopping;
    struct allotment {
        uint64_t instances, memory;
    } used, cap;
};

/* These return 0 or -errno. */
int domain_open(struct domain *domain, const char *name, uint32_t number);
/* Once no instance is left. */
void domain_close(struct domain *domain);
/* Gives a member its id and seat. The caller has set its limits and callbacks. */
int domain_join(struct domain *domain, struct member *member);
int domain_link(struct member *caller, struct member *callee, uint32_t target, uint32_t service);
/* A second link between the ends of a first. */
int domain_link_follow_ups(struct cell *parent);

/* Tells a link's caller to send no new request on it. */
void domain_drain(struct cell *link);

/* For a member whose process has exited: frees its buffers and seat, and tells its peers. */
void domain_leave(struct member *member);
/* A member has let go of a link whose peer left. False if it holds no such link. */
bool domain_unlink(struct member *member, uint32_t cell);

/* The other end of one of the member's links, or NULL. */
struct member *domain_peer(const struct member *member, uint32_t cell);
/* Whether new requests may go on it. */
bool domain_link_is_open(const struct cell *link);
/* How many such links a member has to a target. */
uint32_t domain_count_links(const struct member *caller, uint32_t target);
uint32_t domain_cell_index(const struct cell *link);
bool domain_is_linked(const struct member *member, uint32_t seat);

struct sure_seat *domain_seat(const struct member *member);
