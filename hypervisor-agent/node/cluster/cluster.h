/*
 * What a node's agent asks of its cluster. etcd holds who the members are, each app's dossier, and
 * a plan of where functions run. Every node loads every app, so the plan only steers requests, and
 * a node that sees it late or not at all still serves. Agents talk through their gateways' links.
 *
 * On a node of its own these do nothing, bar those that take a waiter.
 */
#pragma once

#include "node/agent.h"

/* members.c */

bool cluster_is_on(void);
/* Once the ledger has been read. If it fails, says why. */
bool cluster_open(void);
/* Once there is a gateway. */
void cluster_start(void);
bool cluster_is_joining(void);
void cluster_leave(void);
/* Tells a new gateway. */
void cluster_introduce(void);

/* dossiers.c: the steps of a change */

bool cluster_is_home(const json_t *dossier);
void cluster_choose_home(json_t *dossier);
void cluster_propose(struct site *site, const json_t *dossier, struct waiter waiter);
void cluster_abandon(struct site *site, const json_t *dossier);
/* Sets the dossier's revision. */
void cluster_commit(struct site *site, json_t *dossier, struct waiter waiter);
void cluster_adopt_everywhere(struct site *site, const json_t *dossier, struct waiter waiter);

/* images.c */

bool cluster_lacks_images(const json_t *dossier);
/* From whichever peers have them. The waiter runs later, never from inside this call. */
void cluster_fetch_images(const json_t *dossier, struct waiter waiter);

/* steering.c */

/* Tells the gateway where a function's requests go, and cuts its bounds to this node's share.
 * Returns whether that is elsewhere. */
bool cluster_place(const struct function *function, struct app_scale *bounds);
/* Whether this is the one node that keeps its schedule. */
bool cluster_is_first_for(const struct function *function);
/* An array of names, or NULL. */
json_t *cluster_nodes_of(const struct function *function);
/* Waits, briefly, until the plan has all of an app's functions. */
void cluster_await_plan(struct site *site, struct waiter waiter);

/* planner.c */

void cluster_plan_soon(void);

/* commands.c */

extern const struct command_handler cluster_commands[];
/* Answers with these rows, and those that the other nodes have for the same request. */
void cluster_gather_rows(struct client *client, const json_t *request, json_t *rows);
