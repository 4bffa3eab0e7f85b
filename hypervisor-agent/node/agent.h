/* The agent's state, and its parts that serve the node as a whole. */
#pragma once

#include "app/record.h"
#include "contract/orders.h"
#include "node/function.h"

#include <netdb.h>

/* A command that waits for its answer. See control.c. */
struct client;

/* One version of an app, loaded. */
struct release {
    struct app app;
    struct placement placement;
    int64_t version;
    uint64_t edition; /* see state/dossier.h */
    bool is_new;      /* rather than one that has been served before */
    bool is_passing;  /* from `sure up` */
    bool has_store_here;
    struct site *site;
    struct domain *domain;
    struct function *functions; /* the app's, then its store and its export if it has those */
    size_t function_count;
    struct function **targets;
    struct app_function store, export;
    char *export_secret; /* its value, or NULL */
    size_t trials_left;
    uint64_t linger_until, kill_at; /* once it has been retired */
    ev_timer reaper;
    LIST_ENTRY(release) entry;
};

/* Is called once, with whether what it waited for has come about. */
struct waiter {
    void (*done)(void *context, bool ok);
    void *context;
    struct client *client; /* who is to hear the complaints, or NULL */
};

/* An app's name on this node, and all that goes with it. */
struct site {
    char *name;
    json_t *dossier; /* what is to be */
    bool is_wanted;  /* `sure up` leaves the stored apps asleep */
    int64_t rank;
    LIST_HEAD(, release) releases;
    struct release *live;
    LIST_HEAD(, service_key) services;

    json_t *proposal; /* a dossier that is being tried, or has been */
    struct release *coming;
    struct waiter trier;
    struct waiter *followers; /* they wait until it is as its dossier says */
    size_t follower_count;
    bool is_changing; /* by a command to this node */
    bool is_behind, is_fetching, has_fetched;
    TAILQ_ENTRY(site) entry;
};

struct agent {
    struct loader loader;
    struct domain **domains; /* by number, which is never used again; NULL once closed */
    size_t domain_count;
    TAILQ_HEAD(, site) sites;
    int public_listener, tls_listener, owner_listener, control_listener;
    int mqtt_listener, mqtts_listener;
};

extern struct agent agent;

/* NOLINTBEGIN(bugprone-macro-parentheses): they declare their first argument */
#define EACH_FUNCTION(function, release)                   \
    for (struct function *function = (release)->functions; \
         (function) < (release)->functions + (release)->function_count; (function)++)
#define EACH_DOMAIN(each)                                          \
    for (size_t number = 0; number < agent.domain_count; number++) \
        for (struct domain *each = agent.domains[number]; each; each = NULL)
/* NOLINTEND(bugprone-macro-parentheses) */

/* release.c. All here that fail have said why. */

/* `origins` is a new record as it was given, with its images' paths; or NULL. */
struct release *release_load(struct site *site, const json_t *dossier, const json_t *origins);
struct function *release_find(const struct release *release, const char *function);
/* Has its instances finish and stop, and frees it once they have. */
void release_retire(struct release *release);
/* Ends those that are still there after `grace`. */
void release_remove(struct release *release, uint64_t grace);
/* The manifest's bounds, or those of `sure scale`. */
struct app_scale release_bounds(const struct function *function);
bool release_is_retired(const struct release *release);
char *release_store_path(const char *app);

/* placement.c */

/* Whether its domain, hosts and routes can be had now. */
bool placement_check(const struct release *release);
/* Opens its domain, if that is new. */
struct domain *placement_enter(const struct release *release);
/* For a release that is no longer its site's. The last one closes the domain. */
void placement_leave(const struct release *release);
struct allotment placement_cap(const struct placement *placement);

/* switch.c */

/* Sends all that is new to `release`, or with NULL nowhere, and retires what was live. */
void switch_site(struct site *site, struct release *release);
/* Lets a release take calls that name its edition, before or without being live. */
void switch_open_early(struct release *release);
/* Gives a function the place and the bounds that it should have now. */
void switch_place(struct function *function);

/* site.c */

struct site *site_find(const char *name);
/* Makes one if there is none. NULL, after saying so, for a bad name. */
struct site *site_named(const char *name);
/* Reads the ledger. */
bool site_read_all(void);
/*
 * Takes a dossier over, stores it, and makes the site as it says. `waiter` may be NULL. False,
 * having done nothing, if it cannot be stored.
 */
bool site_adopt(struct site *site, json_t *dossier, const json_t *origins,
                const struct waiter *waiter);
/* Goes on with that, now that something has changed. */
void site_reconcile(struct site *site);
/* Whether a function that went live untried has yet to initialise, or an image to arrive. */
bool site_is_warming(void);
int64_t site_next_rank(void);
/* Removes the images that nothing names. */
void site_collect_soon(void);

/* proposal.c: a dossier on trial, before anything depends on it */

/* Loads its version, and has every function initialise. It replaces any earlier proposal. */
void proposal_try(struct site *site, json_t *dossier, const json_t *origins, struct waiter waiter);
void proposal_drop(struct site *site);
/* Gives up its release, if it has one of that edition. */
struct release *proposal_take(struct site *site, uint64_t edition);

/* change.c */

/* A copy of the dossier to edit; NULL, after saying so, while another change is under way. */
json_t *change_begin(struct site *site);
/* Takes it over, makes it so on every node or on none, and answers the client. */
void change_make(struct site *site, json_t *dossier, const json_t *origins, struct client *client);
/* Edits a dossier for a new record, whose images it stores. */
bool change_add_version(json_t *dossier, const json_t *given, bool passing);
void change_name_missing_callees(void);

/* events.c */

/* Describes the function that stands for its subscribers outside, and finds its secret. */
bool events_load(struct release *release, const json_t *dossier);
/* Stages its topics in the gateway. */
void events_introduce(const struct release *release);
/* Starts or stops its schedule, as it is live here or not. */
void events_schedule(struct function *function);

/* service.c */

/* Gives a function the service that its earlier versions had, if that will do, or a new one. */
void service_bind(struct site *site, struct function *function);
/* Gives it one for its edition alone too, by which other nodes call it. */
void service_bind_own(struct site *site, struct function *function);
bool service_has_store(const struct site *site);
void service_end_store(struct site *site);
/* Ends and frees those of a site in a domain, where it has no release left. */
void service_end_all(struct site *site, const struct domain *domain);
/* For a new gateway. */
void service_introduce_all(void);

/* gateway.c. It is restarted whenever it exits, and then told everything again. */

bool gateway_start(void);
void gateway_kill(void);
/* Has it answer the requests that it has. The event loop ends when it has exited. */
void gateway_finish(void);
/* Does nothing while there is no gateway. */
void gateway_order(const struct gateway_order *order);
/* It has orders to read yet. Unlike a connection, a datagram would not wait for it. */
bool gateway_is_behind(void);
void gateway_send(const struct gateway_order *order, const int *fds, size_t fd_count);
/* An order with a struct gateway_route. `path` may be NULL. */
void gateway_send_route(enum gateway_order_kind kind, const char *name, const char *path,
                        uint32_t service);
void gateway_introduce_domain(struct domain *domain);
void gateway_end_domain(struct domain *domain);
void gateway_introduce_routes(const struct site *site);
void gateway_introduce_default(void);

/* control.c */

void control_start(void);
/* Complaints go to the client from now on, until control_answer or a call with NULL. */
void control_resume(struct client *client);
/* Takes the result over. NULL is a failure. */
void control_answer(struct client *client, json_t *result);

/* commands.c */

/* After true, the client has had its answer or will get it. */
struct command_handler {
    const char *name;
    bool (*run)(struct client *, const json_t *request);
};

/* Empty if it is missing. */
const char *commands_text(const json_t *request, const char *key);
/* The function that a request's "app" and "function" name; or NULL, after saying so. */
struct function *commands_function(const json_t *request);
void commands_obey(struct client *client, const json_t *request);

/* report.c */

json_t *report_instances(void);
json_t *report_domains(void);
/* For `sure top`: by APP/FUNCTION, with all its callers' counts summed. */
json_t *report_functions(void);

/* listen.c. These return a listening socket, or say why not on standard error and return -1. */
int listen_on_network(const char *option, const char *host, const char *port);
int listen_in_folder(int folder, const char *name);
/* In numbers, as bound. */
void listen_address(int listener, char host[NI_MAXHOST], char port[NI_MAXSERV]);
/* "SCHEME://HOST:PORT", as bound. The caller frees it. */
char *listen_url(const char *scheme, int listener);
