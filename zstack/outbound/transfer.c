#include "outbound/transfer.h"

#include "abi/topic.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

bool transfer_fail(struct transfer *transfer, int error, const char *format, ...)
{
    if (transfer->error)
        return false;
    transfer->error = error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(transfer->cause, sizeof transfer->cause, format, arguments);
    va_end(arguments);
    /* It goes to the log, and libcurl quotes the server. */
    for (char *c = transfer->cause; *c; c++)
        if (!isprint((unsigned char)*c))
            *c = '?';
    return false;
}

bool transfer_fail_for_memory(struct transfer *transfer)
{
    return transfer_fail(transfer, -EBUSY, "the gateway is out of memory");
}

bool transfer_prepare(struct transfer *transfer, const struct gateway_service *service)
{
    const char *url = service->address;
    transfer->is_event = topic_heads(transfer->exchange->head, transfer->exchange->head_size);
    if (!libcurl_load())
        return transfer_fail(transfer, -EBUSY, "libcurl did not load");
    if (!(transfer->easy = libcurl.easy_init()))
        return transfer_fail_for_memory(transfer);
    const char *authority = strstr(url, "//") + 2;
    return TRANSFER_SET(transfer, ERRORBUFFER, transfer->curl_cause) &&
           transfer_prepare_connect(transfer, url) &&
           (!transfer->is_event || transfer_prepare_event(transfer, service)) &&
           transfer_prepare_request(transfer, strchr(authority, '/')) &&
           transfer_prepare_reply(transfer);
}

static int errno_of(CURLcode result)
{
    switch (result) {
    case CURLE_COULDNT_RESOLVE_HOST:
        return -EHOSTUNREACH;
    case CURLE_COULDNT_CONNECT:
        return -ECONNREFUSED;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
        return -EKEYREJECTED;
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
    case CURLE_GOT_NOTHING:
    case CURLE_PARTIAL_FILE:
        return -ECONNRESET;
    case CURLE_OPERATION_TIMEDOUT:
        return -ETIMEDOUT;
    case CURLE_OUT_OF_MEMORY:
        return -EBUSY;
    default:
        return -EPROTO;
    }
}

void transfer_conclude(struct transfer *transfer, CURLcode result)
{
    if (result == CURLE_COULDNT_CONNECT && *transfer->refused && !transfer->was_allowed)
        transfer_fail(transfer, -EACCES,
                      "%s is not a public address; the operator can give --allow-outbound %s",
                      transfer->refused, transfer->refused);
    else if (result)
        transfer_fail(transfer, errno_of(result), "%s",
                      *transfer->curl_cause ? transfer->curl_cause : libcurl.easy_strerror(result));
    else if (!transfer->status)
        transfer_fail(transfer, -ECONNRESET, "the reply ended before its headers did");
    else if (transfer->is_event && transfer->status / 100 == 3)
        transfer_fail(transfer, -EIO, "it redirects the event; give the new address as the url");
}

void transfer_release(struct transfer *transfer)
{
    if (!transfer->easy)
        return;
    libcurl.easy_cleanup(transfer->easy);
    libcurl.slist_free_all(transfer->headers);
    free(transfer->envelope);
    body_free(&transfer->body);
}
