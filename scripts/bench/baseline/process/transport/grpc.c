/*
 * Unary gRPC, so no streams. PROCESS_CALLEES has the callees' addresses, one a line, and
 * PROCESS_ADDRESS the function's own. Without that, it takes HTTP on standard input's socket.
 */
#include "../../grpc/unary.h"
#include "../process.h"

#include <errno.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <unistd.h>

static bool takes_http;
static size_t callee_count;

/*
 * gRPC cannot wait for a descriptor of ours, nor we for its own. So while it sleeps, a thread
 * watches the loop through this set. A busy process polls both, and that thread stays asleep.
 */
static int lookout = -1;

static void add_event(struct sure_event event, const struct unary_message *message)
{
    event.status = message->status;
    gate_add_event(event, message->head, message->head_size, message->body, message->body_size);
}

static void on_request(uint64_t request, const struct unary_message *message)
{
    struct sure_event event = {.kind = SURE_EVENT_REQUEST, .request = request};
    event.deadline = SURE_NEVER;
    add_event(event, message);
}

static void on_reply(uint64_t cookie, const struct unary_message *message)
{
    add_event((struct sure_event){.kind = SURE_EVENT_OUTCOME, .cookie = cookie}, message);
}

static void *look_out(void *unused)
{
    for (struct epoll_event event;;)
        if (epoll_wait(lookout, &event, 1, -1) > 0)
            unary_interrupt();
    return unused;
}

static void set_lookout(int operation, uint32_t events)
{
    struct epoll_event once = {.events = events | EPOLLONESHOT};
    if (epoll_ctl(lookout, operation, loop_descriptor(), &once) < 0)
        err(1, "cannot watch the loop");
}

static void start_lookout(void)
{
    lookout = epoll_create1(EPOLL_CLOEXEC);
    set_lookout(EPOLL_CTL_ADD, 0);
    pthread_t thread;
    if ((errno = pthread_create(&thread, NULL, look_out, NULL)))
        err(1, "cannot start a thread");
}

void transport_start(void)
{
    const char *address = getenv("PROCESS_ADDRESS");
    takes_http = !address;
    if (takes_http)
        server_start(STDIN_FILENO);
    else
        unary_serve(address, on_request);
    char *callees = getenv("PROCESS_CALLEES");
    for (; callees && *callees; callee_count++)
        unary_dial(strsep(&callees, "\n"), on_reply);
    if (loop_descriptor() >= 0)
        start_lookout();
}

size_t transport_target_count(void)
{
    return callee_count;
}

static struct unary_message message_of(const struct sure_op *op, int status)
{
    if (op->kind != SURE_OP_CALL && op->kind != SURE_OP_REPLY)
        errx(1, "unary gRPC carries no streams");
    return (struct unary_message){
        .status = status,
        .head = (const char *)op->head,
        .head_size = op->head_size,
        .body = (const char *)op->body,
        .body_size = op->body_size,
    };
}

void transport_call(const struct sure_op *op)
{
    struct unary_message request = message_of(op, SURE_REQUEST_PLAIN);
    unary_call(op->target, op->cookie, &request);
    buffer_release(op->buffer);
}

void transport_reply(const struct sure_op *op)
{
    if (takes_http) {
        server_reply(op);
        return;
    }
    struct unary_message reply = message_of(op, op->status);
    unary_reply(op->request, &reply);
    buffer_release(op->buffer);
}

void transport_wait(int timeout_ms)
{
    if (lookout >= 0) {
        loop_wait(0);
        if (loop_step() || unary_step(0))
            return;
        set_lookout(EPOLL_CTL_MOD, EPOLLIN);
    }
    unary_step(timeout_ms);
}

bool transport_step(void)
{
    return loop_step() || unary_step(0);
}
