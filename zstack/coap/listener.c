#include "coap/listener.h"

#include "coap/parts.h"

#include <errno.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>

/* libcoap walks all of its sessions for each packet. */
#define MAX_SESSIONS 4096
#define MAX_GREETINGS 4096 /* clients that have not returned their cookie */

static void on_packet(struct ev_loop *loop, ev_io *io, int events)
{
    (void)loop, (void)events;
    /* coap_io_process would walk the sessions a second time. */
    struct epoll_event ready[COAP_MAX_EPOLL_EVENTS];
    int count = epoll_wait(io->fd, ready, COAP_MAX_EPOLL_EVENTS, 0);
    if (count > 0)
        libcoap.io_do_epoll(io->data, ready, count);
    remotes_trim();
}

static void on_request(coap_resource_t *resource, coap_session_t *session, const coap_pdu_t *pdu,
                       const coap_string_t *query, coap_pdu_t *response)
{
    (void)resource, (void)query;
    /* libcoap drops an empty NON. It would send an empty ACK, and no answer could ride on that. */
    libcoap.pdu_set_type(response, COAP_MESSAGE_NON);
    struct remote *remote = libcoap.session_get_app_data(session);
    struct turn *turn = remote ? turn_begin(remote, pdu) : NULL;
    if (turn)
        inquiry_handle(turn, pdu);
}

/*
 * When OpenSSL refuses a ClientHello, libcoap 4.3.1 frees the session with no event. The only sign
 * is that it first frees a connection which the session has not been given yet.
 */
static void on_connection_freed(void *connection, void *value, CRYPTO_EX_DATA *data, int index,
                                long number, void *pointer)
{
    (void)value, (void)data, (void)index, (void)number, (void)pointer;
    coap_session_t *session = SSL_is_dtls(connection) ? SSL_get_app_data(connection) : NULL;
    if (session && !libcoap.session_get_tls(session, NULL))
        remote_on_event(session, COAP_EVENT_SERVER_SESSION_DEL);
}

static bool add_resource(coap_context_t *context, coap_resource_t *resource)
{
    if (!resource)
        return false;
    for (coap_request_t method = COAP_REQUEST_GET; method <= COAP_REQUEST_IPATCH; method++)
        libcoap.register_request_handler(resource, method, on_request);
    libcoap.add_resource(context, resource);
    return true;
}

static bool configure(coap_context_t *context, bool has_dtls)
{
    /* Unless it is named, libcoap answers this path itself. */
    static coap_str_const_t discovery = {sizeof COAP_DEFAULT_URI_WELLKNOWN - 1,
                                         (const uint8_t *)COAP_DEFAULT_URI_WELLKNOWN};
    coap_dtls_spsk_t keys = {.version = COAP_DTLS_SPSK_SETUP_VERSION,
                             .validate_id_call_back = remote_find_key};
    libcoap.context_set_max_idle_sessions(context, MAX_SESSIONS);
    libcoap.context_set_max_handshake_sessions(context, MAX_GREETINGS);
    libcoap.register_event_handler(context, remote_on_event);
    return add_resource(context, libcoap.resource_unknown_init(on_request)) &&
           add_resource(context, libcoap.resource_init(&discovery, 0)) &&
           (!has_dtls || (libcoap.context_set_psk2(context, &keys) &&
                          SSL_get_ex_new_index(0, NULL, NULL, NULL, on_connection_freed) >= 0));
}

static bool share_port(int reservation, int may)
{
    return !setsockopt(reservation, SOL_SOCKET, SO_REUSEADDR, &may, sizeof may);
}

/*
 * libcoap takes no socket but its own. Linux gives a port's datagrams to the socket that was bound
 * last, and lets one be bound only while all the others agree.
 */
static bool bind_beside(coap_context_t *context, int reservation, coap_proto_t protocol)
{
    coap_address_t address = {.size = sizeof address.addr};
    return !getsockname(reservation, &address.addr.sa, &address.size) &&
           share_port(reservation, true) && libcoap.new_endpoint(context, &address, protocol) &&
           share_port(reservation, false);
}

int coap_listener_open(int reservation, bool has_dtls)
{
    static ev_io watchers[2];
    if (!libcoap_load())
        return -ELIBACC;
    coap_context_t *context = libcoap.new_context(NULL);
    if (!context || !configure(context, has_dtls))
        return -ENOMEM;
    if (!bind_beside(context, reservation, has_dtls ? COAP_PROTO_DTLS : COAP_PROTO_UDP))
        return -EADDRNOTAVAIL;
    /* An epoll set, which holds libcoap's timer too. */
    ev_io *io = &watchers[has_dtls];
    ev_io_init(io, on_packet, libcoap.context_get_coap_fd(context), EV_READ);
    io->data = context;
    ev_io_start(EV_DEFAULT, io);
    return 0;
}
