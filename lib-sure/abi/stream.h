/*
 * Connections and streamed replies, which are made of calls.
 *
 * A call opens one: its reply holds HEAD_STREAM, a name that nobody else can guess, and the request
 * stays open at the callee. The caller then makes follow-up calls with that name, at most one pull
 * and one push at a time. So order, back-pressure, policy and failure are those of calls.
 * Follow-ups have a link of their own, lest they wait behind requests that wait for them.
 */
#pragma once

#define HEAD_STREAM ":stream"
#define STREAM_NAME_SIZE 32

#define HEAD_PORT ":port" /* asks for a connection; without it, a stream is plain bytes one way */
#define HEAD_ROOM ":room" /* in the answer to that: the callee's max_body */

#define HEAD_ACTION ":action"
#define STREAM_PULL "pull"
#define STREAM_PUSH "push"
#define STREAM_PUSH_PACKED "packed"
#define STREAM_CLOSE "close"

/* The status of a follow-up's reply. */
enum {
    STREAM_OK = 200,     /* to a pull, with one message */
    STREAM_PACKED = 201, /* with several, each after its size in 32 bits */
    STREAM_ENDED = 204,
    STREAM_UNKNOWN = 410,
};
