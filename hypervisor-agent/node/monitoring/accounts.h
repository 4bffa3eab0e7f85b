/*
 * The node's numbers, by function's name. They are never freed or lowered, so they outlast
 * instances, versions and gateways. What a guest wrote counts only for its own domain.
 */
#pragma once

#include "contract/board.h"
#include "log/rate.h"

#include <sys/queue.h>

struct function;
struct instance;
struct member;

/* One caller of one function. */
struct account {
    const struct subject *caller;       /* NULL for HTTP clients */
    uint64_t counts[SURE_TALLY_COUNTS]; /* bar those on the board */
    SLIST_ENTRY(account) entry;
};

/* All versions of one function. Any thread may read its names. */
struct subject {
    char *name; /* APP/FUNCTION */
    char *app, *function;
    SLIST_HEAD(, account) accounts;
    uint64_t starts, crashes;
    uint64_t unsent;           /* its calls to other domains that never left this one */
    struct subject *whole_app; /* the one whose function is "*" */
    uint32_t opened;           /* in that one: the accounts that count as its app's */
    struct rate spans;
};

/* An instance's tallies as last read. */
SLIST_HEAD(readings, reading);

struct subject *accounts_subject(const char *app, const char *function);
/* Once the node or the app has all that it may, a new one is number 0, which nothing shows. */
struct account *accounts_find(struct subject *callee, const struct subject *caller);
uint32_t accounts_number(const struct account *account);
/* NULL if there is none. */
struct account *accounts_numbered(uint32_t number);
/* As far as accounts_gather has got. */
void accounts_read(const struct account *account, uint64_t counts[SURE_TALLY_COUNTS]);

/* The function that a target is, if calls to it are the caller's own runtime's to record. */
struct function *accounts_local_callee(const struct function *caller, uint32_t target);
/* For the gateway's end of a new link: the account that it is to keep, or 0. */
uint32_t accounts_for_link(const struct member *gateway, const struct sure_control *up);

/* Adds what an instance has tallied since the last time. */
void accounts_gather(struct instance *instance);
/* Once it has exited, and before it leaves its domain. */
void accounts_note_end(struct instance *instance);

/* Ends the process if it cannot be made. *file may be NULL. */
struct board *accounts_board(int *file);
