/* The agent's state, and its parts that serve the node as a whole. */
#pragma once

#include "app/record.h"
#include "node/function.h"
#include "orders.h"

/* A command that waits for its answer. See control.c. */
struct client;

/* One version of an app, loaded. */
struct release {
    struct app app;
    struct placement placement;
    json_t *record;
    int64_t version; /* 0 for a new one, until it goes live */
    struct site *site;
    struct domain *domain;
    struct function *functions; /* the app's, then its store if it has one */
    size_t function_count;
    struct function **targets;
    struct app_function store;
    size_t trials_left;
    uint64_t linger_until, kill_at; /* once it has been retired */
    ev_timer reaper;
    LIST_ENTRY(release) entry;
};

enum deploy_kind {
    DEPLOY_LASTING,
    DEPLOY_PASSING, /* as `sure up` does: the next node will not know of it */
    DEPLOY_AGAIN,   /* the newest version */
    DEPLOY_BACK,    /* the one before */
};

/* An app's name on this node, and all that goes with it. */
struct site {
    char *name;
    LIST_HEAD(, release) releases;
    struct release *live, *coming;
    enum deploy_kind kind; /* of the one that is coming */
    struct client *client; /* who waits for that, or for the app's removal */
    bool is_purged;
    LIST_HEAD(, service_key) services;
    TAILQ_ENTRY(site) entry;
};

struct agent {
    struct loader loader;
    struct domain **domains;
    size_t domain_count;
    TAILQ_HEAD(, site) sites; /* those that are live are in the order of their first deploy */
    int public_listener, tls_listener, owner_listener, control_listener;
};

extern struct agent agent;

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares `function` */
#define EACH_FUNCTION(function, release)                   \
    for (struct function *function = (release)->functions; \
         (function) < (release)->functions + (release)->function_count; (function)++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* release.c. All here that fail have said why. */

/* Takes the record over. `origins` is the same with the images' paths as given, or NULL. */
struct release *release_load(struct site *site, json_t *record, const json_t *origins,
                             int64_t version);
struct function *release_find(const struct release *release, const char *function);
/* Has its instances finish and stop, and frees it once they have. */
void release_retire(struct release *release);
/* Ends those that are still there after `grace`. */
void release_remove(struct release *release, uint64_t grace);
/* Applies the bounds that `sure scale` has stored. */
bool release_apply_bounds(struct release *release);
char *release_store_path(const char *app);

/* placement.c */

/* Whether its domain, hosts and routes can be had now. */
bool placement_check(const struct release *release);
/* Opens its domain, if that is new. */
struct domain *placement_domain(const struct release *release);
struct allotment placement_cap(const struct placement *placement);

/* switch.c */

/* Sends all that is new to `release`, or with NULL nowhere, and retires what was live. */
void switch_site(struct site *site, struct release *release);
struct site *site_find(const char *name);

/* deploy.c. After true, these answer the client once they are done. */

/* Without a client, an app goes live at once. */
bool deploy_record(const json_t *record, enum deploy_kind kind, struct client *client);
bool deploy_stored(const char *app, enum deploy_kind kind, struct client *client);
bool deploy_remove(const char *app, bool with_data, struct client *client);
void deploy_name_missing_callees(const struct release *release);
/* One of its releases has been freed. */
void deploy_tidy(struct site *site);
/* Whether a function that went live at once has yet to initialise. */
bool deploy_is_warming(void);

/* service.c */

/* Gives a function the service that its earlier versions had, if that will do, or a new one. */
void service_bind(struct site *site, struct function *function);
bool service_has_store(const struct site *site);
void service_end_store(struct site *site);
/* For a new gateway. */
void service_introduce_all(void);

/* gateway.c. It is restarted whenever it exits, and then told everything again. */

bool gateway_start(void);
void gateway_kill(void);
/* Does nothing while there is no gateway. */
void gateway_order(const struct gateway_order *order);
void gateway_introduce_domain(struct domain *domain);
void gateway_introduce_routes(const struct site *site);
void gateway_introduce_default(void);

/* control.c */

void control_start(void);
/* Complaints go to the client from now on, until control_answer. */
void control_resume(struct client *client);
/* Takes the result over. NULL is a failure. */
void control_answer(struct client *client, json_t *result);

/* commands.c */

void commands_obey(struct client *client, const json_t *request);

/* report.c */

json_t *report_instances(void);
json_t *report_domains(void);

/* listen.c. These return a listening socket, or say why not on standard error and return -1. */
int listen_on_network(const char *option, const char *host, const char *port);
int listen_in_folder(int folder, const char *name);
/* "SCHEME://HOST:PORT", as bound. The caller frees it. */
char *listen_url(const char *scheme, int listener);
