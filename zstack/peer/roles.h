/* How the files that use trunks meet. */
#pragma once

#include "peer/trunk.h"

/* peers.c */

/* The trunk that carries calls to this peer, or NULL while there is none. */
struct trunk *peer_trunk(uint32_t number);
uint32_t peer_number(const struct trunk *dialled);
/* All their numbers are below this. */
uint32_t peers_numbered(void);
/* Whether a request of that domain could go now. */
bool calling_has_room(struct trunk *trunk, struct domain *domain);
/* Sends a request to that peer, wherever its service is placed. Returns 0 or -errno. */
int calling_request(struct trunk *trunk, struct exchange *exchange, uint64_t now);

/* calling.c */

extern const struct trunk_role calling_role;
/* Sends an exchange without a service to the far agent. Its `done` may get -ERESTART. 0 or -errno.
 */
int calling_ask(struct trunk *trunk, struct exchange *exchange);

/* serving.c */

extern const struct trunk_role serving_role;
void serving_start(void);

/* question.c: between agents. Their exchanges have no service, and their bodies are on the heap. */

#define QUESTION_MAX_SIZE (64 * SURE_MIB)

void questions_start(const char *control_folder);
/* Takes the socket over. */
void question_ask(uint32_t peer, int socket);
/* Sends those that were waiting for a trunk. */
void questions_retry(void);
/* Passes a peer's question to our agent. As a built-in service's `start` and `abandon`. */
int question_pass_on(struct exchange *exchange);
void question_abandon(void *job);
