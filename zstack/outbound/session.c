#include "outbound/session.h"

#include <stdlib.h>

/* libcurl closes old connections only while it has other work. */
#define IDLE_SECONDS 30

static void act(struct session *session, curl_socket_t socket, int events)
{
    int count;
    libcurl.multi_socket_action(session->multi, socket, events, &count);
    for (CURLMsg *message; (message = libcurl.multi_info_read(session->multi, &count));) {
        char *owner;
        libcurl.easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &owner);
        session->done(owner, message->data.result);
    }
}

static void on_ready(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop;
    act(watcher->data, watcher->fd,
        (events & EV_READ ? CURL_CSELECT_IN : 0) | (events & EV_WRITE ? CURL_CSELECT_OUT : 0));
}

static void on_timer(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    act(timer->data, CURL_SOCKET_TIMEOUT, 0);
}

static void on_idle(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct session *session = timer->data;
    libcurl.multi_cleanup(session->multi);
    session->multi = NULL;
    ev_timer_stop(loop, &session->timer);
    ev_timer_stop(loop, &session->idle);
}

static int watch_socket(CURL *easy, curl_socket_t socket, int what, void *context, void *assigned)
{
    (void)easy;
    struct session *session = context;
    ev_io *watcher = assigned;
    if (watcher)
        ev_io_stop(EV_DEFAULT, watcher);
    if (what == CURL_POLL_REMOVE) {
        free(watcher);
        return 0;
    }
    /* Its transfer then meets its deadline. An error here would fail all of the others too. */
    if (!watcher && !(watcher = malloc(sizeof *watcher)))
        return 0;
    libcurl.multi_assign(session->multi, socket, watcher);
    ev_io_init(watcher, on_ready, socket,
               (what & CURL_POLL_IN ? EV_READ : 0) | (what & CURL_POLL_OUT ? EV_WRITE : 0));
    watcher->data = session;
    ev_io_start(EV_DEFAULT, watcher);
    return 0;
}

static int set_timer(CURLM *multi, long milliseconds, void *context)
{
    (void)multi;
    struct session *session = context;
    ev_timer_stop(EV_DEFAULT, &session->timer);
    if (milliseconds >= 0) {
        /* If it fires before libcurl's own clock agrees, libcurl does not ask again. */
        ev_now_update(EV_DEFAULT);
        ev_timer_set(&session->timer, milliseconds ? (milliseconds + 1) / 1e3 : 0, 0);
        ev_timer_start(EV_DEFAULT, &session->timer);
    }
    return 0;
}

static bool open_multi(struct session *session)
{
    CURLM *multi = session->multi = libcurl.multi_init();
    if (!multi)
        return false;
    ev_init(&session->timer, on_timer);
    ev_timer_init(&session->idle, on_idle, 0, IDLE_SECONDS);
    session->timer.data = session->idle.data = session;
    libcurl.multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    libcurl.multi_setopt(multi, CURLMOPT_SOCKETDATA, session);
    libcurl.multi_setopt(multi, CURLMOPT_TIMERFUNCTION, set_timer);
    libcurl.multi_setopt(multi, CURLMOPT_TIMERDATA, session);
    libcurl.multi_setopt(multi, CURLMOPT_MAXCONNECTS, (long)session->max_transfers);
    return true;
}

bool session_add(struct session *session, CURL *easy, void *owner)
{
    libcurl.easy_setopt(easy, CURLOPT_PRIVATE, owner);
    if ((!session->multi && !open_multi(session)) || libcurl.multi_add_handle(session->multi, easy))
        return false;
    session->transfers++;
    ev_timer_stop(EV_DEFAULT, &session->idle);
    return true;
}

void session_remove(struct session *session, CURL *easy)
{
    libcurl.multi_remove_handle(session->multi, easy);
    if (!--session->transfers)
        ev_timer_again(EV_DEFAULT, &session->idle);
}
