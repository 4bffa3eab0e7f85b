#include "finish.h"

#include "http/server.h"
#include "plane/domain.h"
#include "tcp/socket.h"

#include <unistd.h>

#define LOOK_SECONDS 0.001

static void on_look(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)timer, (void)events;
    if (!http_is_busy() && !domains_are_busy() && !sockets_would_lose_bytes())
        _exit(0);
}

void finish_and_exit(void)
{
    static ev_timer look;
    sockets_refuse_clients();
    http_stop_keeping_alive();
    ev_timer_init(&look, on_look, LOOK_SECONDS, LOOK_SECONDS);
    ev_timer_start(EV_DEFAULT, &look);
}
