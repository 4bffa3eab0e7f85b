/*
 * A libcurl multi handle on the event loop. It holds connections, resolved names and TLS sessions,
 * so each service has its own, and shares none of them.
 */
#pragma once

#include "outbound/libcurl.h"

#include <ev.h>

struct session {
    /* Set these, and zero the rest. */
    size_t max_transfers;
    void (*done)(void *owner, CURLcode result); /* it must remove the handle */

    size_t transfers;
    CURLM *multi; /* NULL while it has no connections to keep */
    ev_timer timer, idle;
};

/* `done` runs later, never from inside this call. False without memory. */
bool session_add(struct session *session, CURL *easy, void *owner);
void session_remove(struct session *session, CURL *easy);
