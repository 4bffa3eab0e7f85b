/*
 * Between the parts of coap/. libcoap parses, encrypts and sends again. It does not notice repeated
 * requests, and its own block-wise transfer has no bounds, so both are done here.
 */
#pragma once

#include "coap/libcoap.h"
#include "events/events.h"
#include "http/failure.h"

#include <ev.h>

/* A client, for as long as libcoap has its session. */
struct remote {
    coap_session_t *session;
    struct topic_space *space; /* the app whose key it has */
    uint64_t secret_serial;
    _Atomic uint64_t confirming;       /* a limit: see turn.c */
    TAILQ_HEAD(turn_list, turn) turns; /* the newest first */
    LIST_HEAD(, blocks) transfers;     /* likewise */
    bool is_listed;
    LIST_ENTRY(remote) entry;
};

/* The value of a Block1 or Block2 option (RFC 7959, 2.2). */
struct block {
    bool is_present, has_more;
    uint8_t exponent;
    uint32_t number;
};

#define BLOCK_MAX_EXPONENT 6

static inline size_t block_size(struct block block)
{
    return (size_t)16 << block.exponent;
}

/* What a request asks. It lasts until the next is read. */
struct inquiry {
    coap_pdu_code_t method;
    const char *host, *path;
    const char *head;
    size_t head_size;
    size_t target_size; /* of the start of `head`, which all blocks of a transfer have alike */
    uint64_t tag;       /* tells uploads to one target apart */
    uint64_t declared_size;
    struct block block1, block2;
    const uint8_t *data;
    size_t size;
};

struct answer {
    coap_pdu_code_t code;
    bool has_format;
    uint16_t format;
    uint32_t max_age, size1, size2;
    uint64_t etag;
    struct block block1, block2;
    const char *data;
    size_t size;
};

/* remote.c */

int remote_on_event(coap_session_t *session, coap_event_t event);
const coap_bin_const_t *remote_find_key(coap_bin_const_t *identity, coap_session_t *session,
                                        void *unused);
/* If not, its session will be ended. */
bool remote_is_admitted(struct remote *remote);
/* Ends the sessions that must go, which is not safe from inside libcoap. */
void remotes_trim(void);

/* turn.c: one request message and its answer */

/* NULL if that has dealt with it, as with a repeat. Otherwise it must be answered, once. */
struct turn *turn_begin(struct remote *remote, const coap_pdu_t *request);
/* NULL once that has gone. */
struct remote *turn_remote(const struct turn *turn);
void turn_answer(struct turn *turn, const struct answer *answer);
void turns_forget(struct remote *remote);

/* inquiry.c */

void inquiry_handle(struct turn *turn, const coap_pdu_t *request);

/* blocks.c */

/* A body on its way in or out. */
struct blocks {
    struct body body;
    struct service *service; /* of an upload; NULL in a download */
    struct answer answer;    /* of a download */
    uint64_t tag;
    size_t charged, target_size;
    ev_timer patience;
    LIST_ENTRY(blocks) of_remote;
    TAILQ_ENTRY(blocks) by_age;
    char target[];
};

/* These two go by an inquiry's target, and an upload's tag. */
struct blocks *blocks_find(struct remote *remote, const struct inquiry *inquiry, bool is_upload);
/* Replaces one of the same name. NULL without memory. */
struct blocks *blocks_begin(struct remote *remote, const struct inquiry *inquiry,
                            struct service *upload_to);
/* It has moved on. Others may be ended to make room for it. */
void blocks_touch(struct blocks *blocks);
void blocks_end(struct blocks *blocks);

/* mapping.c: to and from HTTP's terms, as in RFC 8075 */

/* False, with the answer in `refusal`, for one that cannot be put to a function. */
bool mapping_read(const struct remote *remote, const coap_pdu_t *request, struct inquiry *inquiry,
                  struct answer *refusal);
struct answer mapping_reply(const struct reply *reply, coap_pdu_code_t method);
struct answer mapping_failure(enum http_failure failure);
struct answer mapping_refusal(coap_pdu_code_t code, const char *reason);
