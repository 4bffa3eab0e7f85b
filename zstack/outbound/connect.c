/* Where a transfer may connect, and how. */
#include "outbound/transfer.h"
#include "outbound/trust.h"

#include <errno.h>
#include <string.h>

static int note_resolving(void *resolver, void *reserved, void *context)
{
    (void)resolver, (void)reserved;
    struct transfer *transfer = context;
    transfer->is_resolving = true;
    return 0;
}

/* Sees each address just before libcurl connects to it, so no answer from DNS gets round it. */
static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *peer)
{
    (void)purpose;
    struct transfer *transfer = context;
    struct in6_addr address;
    transfer->is_resolving = false;
    if (!transfer->exchange || !address_of_socket(&peer->addr, &address))
        return CURL_SOCKET_BAD;
    if (!trust_allows(&address)) {
        address_format(&address, transfer->refused);
        return CURL_SOCKET_BAD;
    }
    transfer->was_allowed = true;
    int fd = socket(peer->family, peer->socktype | SOCK_CLOEXEC, peer->protocol);
    if (fd < 0 && errno != EAFNOSUPPORT)
        transfer_fail(transfer, -EBUSY, "cannot make a socket: %s", strerror(errno));
    return fd;
}

/* libcurl sends any request again if a reused connection closes without a word. */
static int before_sending(void *context, char *peer, char *own, int peer_port, int own_port)
{
    (void)peer, (void)own, (void)peer_port, (void)own_port;
    struct transfer *transfer = context;
    if (transfer->was_sent && !transfer->is_idempotent)
        transfer_fail(transfer, -ECONNRESET, "the server closed the connection without a reply");
    transfer->was_sent = true;
    return transfer->error || !transfer->exchange ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

bool transfer_prepare_connect(struct transfer *transfer, const char *url)
{
    return TRANSFER_SET(transfer, URL, url) &&
           TRANSFER_SET(transfer, PROTOCOLS_STR, "http,https") &&
           TRANSFER_SET(transfer, HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) &&
           TRANSFER_SET(transfer, FOLLOWLOCATION, 0L) && TRANSFER_SET(transfer, PROXY, "") &&
           TRANSFER_SET(transfer, NOSIGNAL, 1L) &&
           TRANSFER_SET(transfer, QUICK_EXIT, 1L) && /* never wait for the resolver's thread */
           TRANSFER_SET(transfer, RESOLVER_START_FUNCTION, note_resolving) &&
           TRANSFER_SET(transfer, RESOLVER_START_DATA, transfer) &&
           TRANSFER_SET(transfer, OPENSOCKETFUNCTION, open_socket) &&
           TRANSFER_SET(transfer, OPENSOCKETDATA, transfer) &&
           TRANSFER_SET(transfer, PREREQFUNCTION, before_sending) &&
           TRANSFER_SET(transfer, PREREQDATA, transfer) &&
           (trust_apply(transfer->easy) || transfer_fail_for_memory(transfer));
}
