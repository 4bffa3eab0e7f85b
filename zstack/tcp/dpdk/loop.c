#include "tcp/dpdk/loop.h"

#include "tcp/dpdk/carrier.h"
#include "tcp/dpdk/loans.h"
#include "tcp/dpdk/port.h"
#include "tcp/dpdk/table.h"
#include "tcp/stack.h"

#include <rte_ethdev.h>
#include <sched.h>
#include <sys/param.h>
#include <sys/socket.h>

/* A port that cannot wake us is looked at ever less often while it is quiet. In seconds. */
#define MIN_NAP 0.001
#define MAX_NAP 0.016
/* After a batch of so many frames, it polls for so long. */
#define BUSY_BATCH 8
#define BUSY_SECONDS 300e-6

static ev_io wakeup;
static ev_timer nap;
static ev_check turn;
static ev_idle awake;   /* while it is active, the loop does not sleep */
static ev_idle flusher; /* never started, only fed */
static bool is_armed, was_woken;

void loop_flush_soon(void)
{
    if (!ev_is_pending(&flusher))
        ev_feed_event(EV_DEFAULT, &flusher, EV_CUSTOM);
}

void loop_stay_awake(void)
{
    ev_idle_start(EV_DEFAULT, &awake);
}

/* It may run after the domains' last look before a sleep, so it calls no protocol. */
static void on_flush(struct ev_loop *loop, ev_idle *watcher, int events)
{
    (void)events;
    carrier_output();
    port_flush();
    loans_return();
    ev_clear_pending(loop, watcher);
}

/* Each of these three returns whether the loop may sleep. */

/* A frame may slip in just before the interrupt is on, so one more look follows. */
static bool arm_interrupt(bool was_quiet)
{
    bool was_armed = is_armed;
    is_armed = was_quiet;
    if (is_armed && !was_armed)
        rte_eth_dev_rx_intr_enable(DEVICE_PORT, 0);
    else if (was_armed && !is_armed)
        rte_eth_dev_rx_intr_disable(DEVICE_PORT, 0);
    return was_armed && is_armed;
}

/* The kernel does more for each frame, in and out, while a socket is watched. */
static bool watch_socket(unsigned received)
{
    static ev_tstamp busy_until;
    ev_tstamp now = ev_now(EV_DEFAULT);
    if (received >= BUSY_BATCH)
        busy_until = now + BUSY_SECONDS;
    bool is_busy = now < busy_until && busy_until - now < 2 * BUSY_SECONDS; /* clocks get set */
    if (is_busy)
        ev_io_stop(EV_DEFAULT, &wakeup);
    else
        ev_io_start(EV_DEFAULT, &wakeup);
    if (is_busy && !received)
        sched_yield(); /* whoever has the next frame to send may be waiting for this core */
    return !is_busy;
}

static bool set_nap(bool was_quiet)
{
    nap.repeat = was_quiet ? MIN(MAX(nap.repeat * 1.1, MIN_NAP), MAX_NAP) : MIN_NAP;
    ev_timer_again(EV_DEFAULT, &nap);
    return was_quiet;
}

static void on_turn(struct ev_loop *loop, ev_check *watcher, int events)
{
    (void)watcher, (void)events;
    unsigned received = port_receive();
    bool may_sleep = port_device.has_interrupt ? arm_interrupt(!received)
                     : port_device.wakeup >= 0 ? watch_socket(received)
                                               : set_nap(!received);
    /* An error, as when the interface goes down, keeps a socket readable until it is fetched. */
    if (was_woken && !received)
        getsockopt(wakeup.fd, SOL_SOCKET, SO_ERROR, &(int){0}, &(socklen_t){sizeof(int)});
    was_woken = false;
    if (carrier_notify() || !may_sleep)
        ev_idle_start(loop, &awake);
    else
        ev_idle_stop(loop, &awake);
}

/* These need only end the loop's sleep: `on_turn` follows. */
static void on_wakeup(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop, (void)events;
    was_woken = true;
    if (port_device.has_interrupt) {
        rte_epoll_wait(watcher->fd, &(struct rte_epoll_event){0}, 1, 0); /* clears it */
        is_armed = false; /* some NICs mask an interrupt as they raise it */
    }
}

static void on_nap(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop, (void)watcher, (void)events;
}

static void on_awake(struct ev_loop *loop, ev_idle *watcher, int events)
{
    (void)loop, (void)watcher, (void)events;
}

static const char *open_stack(const struct stack_settings *settings)
{
    ev_idle_init(&flusher, on_flush);
    ev_set_priority(&flusher, EV_MINPRI);
    ev_idle_init(&awake, on_awake);
    ev_init(&nap, on_nap);
    table_open();
    const char *fault = port_open(settings);
    if (fault)
        return fault;
    ev_io_init(&wakeup, on_wakeup, port_device.wakeup, EV_READ);
    ev_set_priority(&wakeup, 1); /* before the turn */
    if (port_device.wakeup >= 0)
        ev_io_start(EV_DEFAULT, &wakeup);
    ev_check_init(&turn, on_turn);
    ev_check_start(EV_DEFAULT, &turn);
    loop_stay_awake();
    return NULL;
}

const struct tcp_stack tcp_stack = {
    .open = open_stack,
    .listen = carrier_listen,
    .connect = carrier_connect,
    .is_sending = carrier_is_sending,
    .bytes_copied = &port_bytes_copied,
};
