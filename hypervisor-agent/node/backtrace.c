#include "node/backtrace.h"

#include "abi/crash.h"
#include "backtrace/launch.h"
#include "host/host.h"
#include "node/child.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

#define DOMAIN_COST (5 * SURE_SECOND)
#define DOMAIN_MOST 10 /* at once, and waiting */
#define DOMAIN_BURST ((DOMAIN_MOST - 1) * DOMAIN_COST)
#define MAX_WAITING 32
/* In the long run, a child is at work for one part of the time in this many. */
#define NODE_SHARE 10
#define NODE_BURST (30 * SURE_SECOND)
#define MAX_LINES 200
#define TOO_MANY "has no backtrace: there have been too many of late"

enum { IMAGE, SKELETON, OUTPUT, FD_COUNT }; /* in the order of enum backtrace_fd */

struct request {
    struct log log;
    int fds[FD_COUNT];
    const void *domain; /* only to compare */
    uint64_t round;     /* in which a domain has one request at most */
    TAILQ_ENTRY(request) entry;
};

static TAILQ_HEAD(queue, request) requests = TAILQ_HEAD_INITIALIZER(requests);
static size_t request_count;
static struct child child; /* it works on the first */
static uint64_t child_began;
static struct rate working;
static ev_timer next_turn;

static void close_all(const int fds[FD_COUNT])
{
    for (size_t i = 0; i < FD_COUNT; i++)
        if (fds[i] >= 0)
            close(fds[i]);
}

static void drop(struct request *request)
{
    TAILQ_REMOVE(&requests, request, entry);
    request_count--;
    close_all(request->fds);
    log_close(&request->log);
    free(request);
}

static void on_turn(struct ev_loop *loop, ev_timer *timer, int events);

static void plan_turn(void)
{
    if (!request_count)
        return;
    ev_timer_init(&next_turn, on_turn, seconds_until(working.paid_until, node_clock() + NODE_BURST),
                  0);
    ev_timer_start(EV_DEFAULT, &next_turn);
}

/* The child may have been taken over, so this is text of the tenant's. */
static void copy_output(struct request *request)
{
    static char text[BACKTRACE_MAX_OUTPUT + 1];
    ssize_t size = pread(request->fds[OUTPUT], text, sizeof text - 1, 0);
    text[size > 0 ? size : 0] = '\0';
    char *rest, *line = strtok_r(text, "\n", &rest);
    for (int i = 0; line && i < MAX_LINES; i++, line = strtok_r(NULL, "\n", &rest))
        log_note(&request->log, "  %s", line);
}

static void on_child_exit(struct child *unused, int status)
{
    (void)unused;
    struct request *request = TAILQ_FIRST(&requests);
    rate_charge(&working, (node_clock() - child_began) * NODE_SHARE);
    copy_output(request);
    if (status)
        log_note(&request->log, "has no whole backtrace: its image is damaged, or takes too much "
                                "time or memory to read");
    drop(request);
    plan_turn();
}

static void on_turn(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)timer, (void)events;
    struct request *request = TAILQ_FIRST(&requests);
    char *argv[] = {host_support_file(BACKTRACE_PROGRAM), NULL};
    child = (struct child){.exited = on_child_exit};
    child_began = node_clock();
    int error = child_start(
        &child, &(struct child_plan){argv, NULL, SOCK_SEQPACKET, request->fds, FD_COUNT});
    if (error) {
        log_note(&request->log, "has no backtrace: cannot run %s: %s", argv[0], strerror(-error));
        drop(request);
        plan_turn();
    }
    free(argv[0]);
}

static bool copy_skeleton(struct sure_seat *seat, int file)
{
    uint64_t count = sure_min(CRASH_FIELD(seat, count), CRASH_MAX_WORDS);
    size_t size = offsetof(struct crash_skeleton, words[count]);
    uint64_t *copy = host_calloc(size, 1);
    for (size_t i = 0; i < size / sizeof *copy; i++)
        copy[i] = *crash_field(seat, i * sizeof *copy);
    bool copied = !host_write(file, copy, size);
    free(copy);
    return copied;
}

static size_t count_waiting(const void *domain)
{
    size_t count = 0;
    const struct request *request;
    TAILQ_FOREACH (request, &requests, entry)
        count += request->domain == domain;
    return count;
}

/* Domains take turns, so one whose images are slow to read holds up no other for long. */
static void enqueue(struct request *request)
{
    struct request *before = TAILQ_FIRST(&requests), *each;
    request->round = before ? before->round + 1 : 0; /* or the first round might never end */
    TAILQ_FOREACH (each, &requests, entry) {
        if (each->domain == request->domain)
            request->round = each->round + 1;
    }
    TAILQ_FOREACH (each, &requests, entry)
        if (each->round <= request->round)
            before = each;
    if (before)
        TAILQ_INSERT_AFTER(&requests, before, request, entry);
    else
        TAILQ_INSERT_HEAD(&requests, request, entry);
    if (++request_count == 1)
        plan_turn();
}

void backtrace_request(struct log *log, struct rate *rate, struct sure_seat *seat,
                       const char *image)
{
    if (CRASH_FIELD(seat, magic) != CRASH_MAGIC)
        return;
    if (rate_is_exceeded(rate, DOMAIN_BURST) || count_waiting(rate) == DOMAIN_MOST) {
        log_note(log, TOO_MANY);
        return;
    }
    rate_charge(rate, DOMAIN_COST);

    int fds[FD_COUNT] = {open(image, O_RDONLY | O_NONBLOCK | O_CLOEXEC), -1, -1};
    if (fds[IMAGE] < 0 || (fds[SKELETON] = memfd_create("skeleton", MFD_CLOEXEC)) < 0 ||
        (fds[OUTPUT] = memfd_create("backtrace", MFD_CLOEXEC)) < 0 ||
        !copy_skeleton(seat, fds[SKELETON])) {
        log_note(log, "has no backtrace: %s", strerror(errno));
        close_all(fds);
        return;
    }
    struct request *request = host_calloc(1, sizeof *request);
    log_open_copy(&request->log, log);
    memcpy(request->fds, fds, sizeof fds);
    request->domain = rate;
    enqueue(request);
    if (request_count > MAX_WAITING) {
        /* Not the newest but the last, which is of a domain with the longest backlog. */
        struct request *last = TAILQ_LAST(&requests, queue);
        log_note(&last->log, TOO_MANY);
        drop(last);
    }
}

void backtrace_cancel_all(void)
{
    if (!request_count)
        return;
    child_kill(&child);
    ev_child_stop(EV_DEFAULT, &child.process);
    ev_timer_stop(EV_DEFAULT, &next_turn);
    while (request_count)
        drop(TAILQ_FIRST(&requests));
}
