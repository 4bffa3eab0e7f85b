/* Who a session's client is, and which sessions must go. */
#include "coap/parts.h"

#include <openssl/ssl.h>
#include <stdlib.h>
#include <string.h>

#define MAX_HANDSHAKES 256
#define MAX_UNCONFIRMED 128 /* more than turn.c can reach, so libcoap never holds one back */

LIST_HEAD(remotes, remote);
static struct remotes strangers; /* have not finished a handshake; the newest first */
static struct remotes expelled;

static void move_to(struct remotes *list, struct remote *remote)
{
    if (remote->is_listed)
        LIST_REMOVE(remote, entry);
    remote->is_listed = list;
    if (list)
        LIST_INSERT_HEAD(list, remote, entry);
}

static bool has_dtls(const struct remote *remote)
{
    return libcoap.session_get_proto(remote->session) == COAP_PROTO_DTLS;
}

static void meet(coap_session_t *session)
{
    struct remote *remote = calloc(1, sizeof *remote);
    if (!remote)
        return;
    remote->session = session;
    TAILQ_INIT(&remote->turns);
    libcoap.session_set_app_data(session, remote);
    libcoap.session_set_nstart(session, MAX_UNCONFIRMED);
    if (has_dtls(remote))
        move_to(&strangers, remote);
}

static void part_with(struct remote *remote)
{
    turns_forget(remote);
    while (!LIST_EMPTY(&remote->transfers))
        blocks_end(LIST_FIRST(&remote->transfers));
    move_to(NULL, remote);
    libcoap.session_set_app_data(remote->session, NULL);
    free(remote);
}

int remote_on_event(coap_session_t *session, coap_event_t event)
{
    struct remote *remote = libcoap.session_get_app_data(session);
    if (event == COAP_EVENT_SERVER_SESSION_NEW)
        meet(session);
    else if (remote && event == COAP_EVENT_DTLS_CONNECTED)
        move_to(NULL, remote);
    else if (remote && event == COAP_EVENT_SERVER_SESSION_DEL)
        part_with(remote);
    return 0;
}

/* A session that was resumed would name no app. One of a foreign context gets a full handshake. */
static bool forbid_resumption(coap_session_t *session)
{
    coap_tls_library_t library;
    SSL *connection = libcoap.session_get_tls(session, &library);
    return connection &&
           SSL_SESSION_set1_id_context(SSL_get_session(connection), (const uint8_t *)"-", 1);
}

const coap_bin_const_t *remote_find_key(coap_bin_const_t *identity, coap_session_t *session,
                                        void *unused)
{
    (void)unused;
    static coap_bin_const_t key;
    struct remote *remote = libcoap.session_get_app_data(session);
    struct topic_space *space = events_space((const char *)identity->s, identity->length);
    const char *secret = space ? events_secret(space) : NULL;
    /* libcoap would cut a longer key short. */
    if (!remote || !secret || strlen(secret) > PSK_MAX_PSK_LEN || !forbid_resumption(session))
        return NULL;
    remote->space = space;
    remote->secret_serial = events_secret_serial(space);
    key = (coap_bin_const_t){strlen(secret), (const uint8_t *)secret};
    return &key;
}

bool remote_is_admitted(struct remote *remote)
{
    if (!has_dtls(remote) ||
        (remote->space && remote->secret_serial == events_secret_serial(remote->space)))
        return true;
    move_to(&expelled, remote);
    return false;
}

/* libcoap frees it at its next turn. */
static void disconnect(struct remote *remote)
{
    move_to(NULL, remote);
    libcoap.session_disconnected(remote->session, COAP_NACK_TLS_FAILED);
}

/* At its own limit libcoap turns newcomers away, so the oldest handshakes make room before that. */
void remotes_trim(void)
{
    while (!LIST_EMPTY(&expelled))
        disconnect(LIST_FIRST(&expelled));
    size_t handshakes = 0;
    for (struct remote *remote = LIST_FIRST(&strangers), *next; remote; remote = next) {
        next = LIST_NEXT(remote, entry);
        if (libcoap.session_get_state(remote->session) == COAP_SESSION_STATE_HANDSHAKE &&
            ++handshakes > MAX_HANDSHAKES)
            disconnect(remote);
    }
}
