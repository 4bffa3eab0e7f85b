/* A request's way: its blocks are gathered, its function is called, and the reply is dealt out. */
#include "coap/parts.h"

#include "abi/trace.h"
#include "contract/orders.h"
#include "plane/routes.h"
#include "plane/stream.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define ANSWER_OVERHEAD 48 /* its token and options */

struct call {
    struct exchange exchange; /* first */
    struct turn *turn;
    struct inquiry inquiry; /* of its pointers, only `head` lasts */
    struct sure_trace trace;
    char head[];
};

static void answer(struct turn *turn, struct answer answer)
{
    turn_answer(turn, &answer);
}

/* The block that was asked for, or the first of the smaller ones that stand for it. */
static struct block fit(const struct remote *remote, struct block block)
{
    if (!block.is_present)
        block = (struct block){.is_present = true, .exponent = BLOCK_MAX_EXPONENT};
    size_t room = libcoap.session_max_pdu_size(remote->session);
    for (; block.exponent && block_size(block) + ANSWER_OVERHEAD > room; block.exponent--)
        block.number *= 2;
    return block;
}

static void send_block(struct turn *turn, struct blocks *download, const struct inquiry *inquiry)
{
    struct answer part = download->answer;
    part.block1 = inquiry->block1;
    part.block2 = fit(turn_remote(turn), inquiry->block2);
    size_t offset = part.block2.number * block_size(part.block2), size = download->body.size;
    blocks_touch(download);
    if (offset >= size) {
        answer(turn, mapping_refusal(COAP_RESPONSE_CODE_BAD_OPTION,
                                     "That block is past the end of the reply."));
        return;
    }
    part.data = download->body.data + offset;
    part.size = sure_min(size - offset, block_size(part.block2));
    part.size2 = size;
    part.block2.has_more = offset + part.size < size;
    answer(turn, part);
    if (!part.block2.has_more)
        blocks_end(download);
}

static bool take_body(struct body *body, struct reply *reply)
{
    if (reply->pages.data) {
        *body = reply->pages;
        reply->pages = (struct body){0};
    } else if ((body->data = malloc(reply->size))) {
        memcpy(body->data, reply->data, reply->size);
        body->size = body->capacity = reply->size;
    }
    return body->data;
}

static void send_reply(struct turn *turn, const struct inquiry *inquiry, struct reply *reply)
{
    static uint64_t last_etag; /* from the time, so that a new gateway repeats none */
    struct remote *remote = turn_remote(turn);
    struct answer whole = mapping_reply(reply, inquiry->method);
    whole.block1 = inquiry->block1;
    if (!remote || !whole.size || whole.data != reply->data ||
        (!inquiry->block2.number && whole.size <= block_size(fit(remote, inquiry->block2)))) {
        answer(turn, whole);
        return;
    }
    struct blocks *download = blocks_begin(remote, inquiry, NULL);
    if (download && take_body(&download->body, reply)) {
        download->answer = whole;
        download->answer.etag = last_etag = sure_max(last_etag + 1, host_clock(CLOCK_REALTIME));
        send_block(turn, download, inquiry);
        return;
    }
    if (download)
        blocks_end(download);
    answer(turn, mapping_failure(HTTP_OVERLOADED));
}

static void on_reply(struct exchange *exchange, struct reply *reply)
{
    struct call *call = (struct call *)exchange;
    struct stream *stream;
    int error = stream_open(&stream, exchange->service, reply);
    if (error)
        reply->status = error;
    if (stream) {
        stream_cancel(stream);
        answer(call->turn, mapping_refusal(COAP_RESPONSE_CODE_NOT_IMPLEMENTED,
                                           "The function streams its reply; ask over HTTP."));
    } else {
        send_reply(call->turn, &call->inquiry, reply);
    }
    free(call);
}

/* Takes the body over. */
static void start_call(struct turn *turn, const struct inquiry *inquiry, struct service *service,
                       struct body *body)
{
    struct call *call = malloc(sizeof *call + inquiry->head_size);
    if (!call) {
        body_free(body);
        answer(turn, mapping_failure(HTTP_OVERLOADED));
        return;
    }
    call->turn = turn;
    call->inquiry = *inquiry;
    call->inquiry.head = memcpy(call->head, inquiry->head, inquiry->head_size);
    call->exchange = (struct exchange){.service = service,
                                       .head = call->head,
                                       .head_size = inquiry->head_size,
                                       .body = *body,
                                       .trace = &call->trace,
                                       .done = on_reply};
    *body = (struct body){0};
    exchange_start(&call->exchange);
}

/* False once it has refused. */
static bool gather(struct turn *turn, const struct inquiry *inquiry, struct service *service,
                   struct body *body)
{
    size_t limit = service_max_body(service);
    int error = sure_max(inquiry->declared_size, body->size + inquiry->size) > limit
                    ? -EMSGSIZE
                    : body_reserve(body, service, inquiry->size, limit);
    if (error) {
        struct exchange refused = {
            .service = service, .head = inquiry->head, .head_size = inquiry->head_size};
        exchange_refuse(&refused, error);
        struct answer refusal = mapping_failure(http_failure_from_errno(error));
        refusal.size1 = error == -EMSGSIZE ? limit : 0;
        answer(turn, refusal);
        return false;
    }
    if (inquiry->size)
        memcpy(body->data + body->size, inquiry->data, inquiry->size);
    body->size += inquiry->size;
    return true;
}

static void take_block(struct turn *turn, const struct inquiry *inquiry, struct service *service)
{
    struct remote *remote = turn_remote(turn);
    struct block block = inquiry->block1;
    struct blocks *upload =
        block.number ? blocks_find(remote, inquiry, true) : blocks_begin(remote, inquiry, service);
    if (!upload || upload->body.size != block.number * block_size(block)) {
        answer(turn, mapping_refusal(COAP_RESPONSE_CODE_INCOMPLETE,
                                     "This block does not follow the last; start again."));
    } else if (!gather(turn, inquiry, upload->service, &upload->body)) {
        blocks_end(upload);
    } else if (block.has_more) {
        blocks_touch(upload);
        answer(turn, (struct answer){.code = COAP_RESPONSE_CODE_CONTINUE, .block1 = block});
    } else {
        start_call(turn, inquiry, upload->service, &upload->body);
        blocks_end(upload);
    }
}

static void route(struct turn *turn, const struct inquiry *inquiry)
{
    const struct topic_space *space = turn_remote(turn)->space;
    struct service *service = space
                                  ? routes_match_in(events_app(space), inquiry->host, inquiry->path)
                                  : routes_match(inquiry->host, inquiry->path);
    struct body body = {0};
    if (!service)
        answer(turn, mapping_failure(HTTP_NO_ROUTE));
    else if (inquiry->block1.is_present)
        take_block(turn, inquiry, service);
    else if (gather(turn, inquiry, service, &body))
        start_call(turn, inquiry, service, &body);
}

void inquiry_handle(struct turn *turn, const coap_pdu_t *request)
{
    struct remote *remote = turn_remote(turn);
    struct inquiry inquiry;
    struct answer refusal = mapping_refusal(COAP_RESPONSE_CODE_UNAUTHORIZED,
                                            "The app's key has changed; connect with the new one.");
    if (!remote_is_admitted(remote) || !mapping_read(remote, request, &inquiry, &refusal)) {
        answer(turn, refusal);
        return;
    }
    struct blocks *download = inquiry.block2.number ? blocks_find(remote, &inquiry, false) : NULL;
    if (download)
        send_block(turn, download, &inquiry);
    else if (!inquiry.block2.number || inquiry.method == COAP_REQUEST_CODE_GET)
        route(turn, &inquiry);
    else /* only a GET may be handled again */
        answer(turn, mapping_refusal(COAP_RESPONSE_CODE_INCOMPLETE,
                                     "The rest of that reply is no longer kept."));
}
