/*
 * One HTTP request to an outside service, and its reply. The function chooses the request's bytes
 * and the server the reply's, and both are hostile. Only the manifest chooses where it goes.
 */
#pragma once

#include "contract/orders.h"
#include "http/request_head.h"
#include "outbound/libcurl.h"
#include "plane/exchange.h"

#include <netinet/in.h>

struct transfer {
    struct exchange *exchange; /* NULL once nobody waits for it; it then sends nothing */
    CURL *easy;
    int error; /* -errno, with its `cause` */
    char cause[CURL_ERROR_SIZE], curl_cause[CURL_ERROR_SIZE];

    /* connect.c */
    bool is_resolving, was_allowed, was_sent;
    char refused[INET6_ADDRSTRLEN];

    /* request.c */
    struct curl_slist *headers;
    struct curl_slist *last_header; /* libcurl would walk the whole list for each new one */
    bool is_idempotent, is_event;

    /* event.c */
    char *envelope; /* goes out in place of the body, unless NULL */

    /* reply.c */
    long status; /* 0 until the final reply's head is whole */
    size_t head_received;
    struct body body;
    struct request_head head; /* a reply's headers cross the gateway by the same rules */
};

/* transfer.c */

/* Keeps the first failure. Returns false, for the caller to pass on. */
bool transfer_fail(struct transfer *transfer, int error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
bool transfer_fail_for_memory(struct transfer *transfer);
/* Readies a zeroed transfer that has its exchange. The url has a path, and no query. */
bool transfer_prepare(struct transfer *transfer, const struct gateway_service *service);
/* Settles `error` and `cause`, or else the reply, once libcurl is done. */
void transfer_conclude(struct transfer *transfer, CURLcode result);
void transfer_release(struct transfer *transfer);

#define TRANSFER_SET(transfer, option, value)                           \
    (!libcurl.easy_setopt((transfer)->easy, CURLOPT_##option, value) || \
     transfer_fail_for_memory(transfer))

/* The parts of transfer_prepare, each in the file of its name. */

bool transfer_prepare_connect(struct transfer *transfer, const char *url);
bool transfer_prepare_event(struct transfer *transfer, const struct gateway_service *service);
bool transfer_prepare_request(struct transfer *transfer, const char *base_path);
bool transfer_prepare_reply(struct transfer *transfer);

/* request.c */

bool transfer_add_line(struct transfer *transfer, const char *header);
