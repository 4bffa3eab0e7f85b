#include "loop.h"

#include <err.h>
#include <errno.h>
#include <sys/epoll.h>
#include <time.h>

#define MAX_READY 512

static int set = -1;
static struct epoll_event ready[MAX_READY];
static int ready_count, next;

static void control(int operation, struct watcher *watcher, uint32_t events)
{
    if (set < 0)
        set = epoll_create1(EPOLL_CLOEXEC);
    struct epoll_event event = {.events = events, .data.ptr = watcher};
    if (epoll_ctl(set, operation, watcher->fd, &event) < 0)
        err(1, "cannot watch a descriptor");
}

void loop_watch(struct watcher *watcher)
{
    control(EPOLL_CTL_ADD, watcher, EPOLLIN);
}

void loop_watch_writing(struct watcher *watcher, bool wanted)
{
    control(EPOLL_CTL_MOD, watcher, wanted ? EPOLLIN | EPOLLOUT : EPOLLIN);
}

int loop_descriptor(void)
{
    return set;
}

void loop_wait(int timeout_ms)
{
    if (next < ready_count)
        return;
    next = 0;
    ready_count = epoll_wait(set, ready, MAX_READY, timeout_ms);
    if (ready_count < 0 && errno != EINTR)
        err(1, "cannot wait");
}

bool loop_step(void)
{
    if (next >= ready_count)
        return false;
    const struct epoll_event *event = &ready[next++];
    struct watcher *watcher = event->data.ptr;
    watcher->ready(watcher, event->events);
    return true;
}

uint64_t loop_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000UL + now.tv_nsec;
}
