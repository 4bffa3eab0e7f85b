#include "http/output.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { HEAD, BODY, TAIL, PARTS };

/* A body in the pool, which the socket may send from until the client has it all. */
struct lent_pages {
    struct socket_loan loan; /* first */
    struct body pages;
};

struct http_output {
    struct iovec unsent[PARTS];
    struct socket_loan *loan; /* of the body, or NULL */
    struct socket *socket;
    TAILQ_ENTRY(http_output) entry; /* while it holds steps */
    char copy[];                    /* of the parts that would not last */
};

/* Whichever has gone longest without progress comes first. */
static TAILQ_HEAD(, http_output) stalled = TAILQ_HEAD_INITIALIZER(stalled);

static const struct body *pages_of(const struct http_output *output)
{
    return &((const struct lent_pages *)output->loan)->pages;
}

/* From the loop, since closing a connection can end any exchange. */
static void on_crowded(struct ev_loop *loop, ev_idle *watcher, int events)
{
    (void)events;
    struct http_output *output = TAILQ_FIRST(&stalled);
    while (output && !body_pool_is_clogged(pages_of(output)))
        output = TAILQ_NEXT(output, entry);
    if (!output)
        return;
    socket_reset_on_close(output->socket);
    output->socket->ready(output->socket, SOCKET_GONE);
    ev_feed_event(loop, watcher, EV_CUSTOM);
}

static void note_stalled(struct http_output *output)
{
    TAILQ_INSERT_TAIL(&stalled, output, entry);
    body_stall(pages_of(output));
}

/* Only after a write, since a reply that waits for the crew may well go at once. */
static void relieve_pool(const struct http_output *output)
{
    static ev_idle crowded; /* never started, only fed */
    if (!body_pool_is_clogged(pages_of(output)))
        return;
    ev_set_cb(&crowded, on_crowded);
    ev_feed_event(EV_DEFAULT, &crowded, EV_CUSTOM);
}

static void forget_stalled(struct http_output *output)
{
    TAILQ_REMOVE(&stalled, output, entry);
    body_unstall(pages_of(output));
}

static bool holds_steps(const struct http_output *output)
{
    return output->loan && pages_of(output)->pool;
}

static void on_returned(struct socket_loan *loan)
{
    body_free(&((struct lent_pages *)loan)->pages);
    free(loan);
}

static struct socket_loan *lend(struct body *pages)
{
    struct lent_pages *lent = malloc(sizeof *lent);
    if (!lent)
        return NULL;
    *lent = (struct lent_pages){{.holds = 1, .returned = on_returned}, *pages};
    *pages = (struct body){0};
    return &lent->loan;
}

/* Moves `unsent` past what a write took, and returns that write's result. */
static ssize_t advance(struct iovec unsent[PARTS], ssize_t written)
{
    for (size_t left = MAX(written, 0); left; unsent++) {
        size_t step = MIN(left, unsent->iov_len);
        *unsent = (struct iovec){(char *)unsent->iov_base + step, unsent->iov_len - step};
        left -= step;
    }
    return written;
}

static ssize_t write_some(struct socket *socket, struct iovec unsent[PARTS],
                          struct socket_loan *loan)
{
    struct socket_loan *loans[PARTS] = {[BODY] = loan};
    return advance(unsent, socket_write_lent(socket, unsent, loans, PARTS));
}

static size_t total(const struct iovec parts[PARTS])
{
    return parts[HEAD].iov_len + parts[BODY].iov_len + parts[TAIL].iov_len;
}

static struct http_output *keep(const struct iovec unsent[PARTS], struct socket_loan *loan)
{
    struct http_output *output =
        malloc(sizeof(*output) + (loan ? unsent[HEAD].iov_len : total(unsent)));
    if (!output)
        return NULL;
    *output = (struct http_output){.unsent = {unsent[HEAD], unsent[BODY], unsent[TAIL]}};
    output->unsent[HEAD].iov_base =
        memcpy(output->copy, unsent[HEAD].iov_base, unsent[HEAD].iov_len);
    if (loan) {
        output->loan = loan;
    } else if (unsent[BODY].iov_len) {
        output->unsent[BODY].iov_base = memcpy(output->copy + unsent[HEAD].iov_len,
                                               unsent[BODY].iov_base, unsent[BODY].iov_len);
    }
    return output;
}

static int begin(struct http_output **output, struct socket *socket,
                 const struct http_response *response, bool writes_now)
{
    struct iovec unsent[PARTS] = {
        {(char *)response->head, response->head_size},
        {(char *)response->body, response->body_size},
        {(char *)response->tail, response->tail ? strlen(response->tail) : 0}};
    struct socket_loan *loan = response->pages ? lend(response->pages) : NULL;
    ssize_t written = writes_now ? write_some(socket, unsent, loan) : 0;
    bool has_more = written >= 0 && total(unsent);
    if (has_more && (*output = keep(unsent, loan))) {
        (*output)->socket = socket;
        if (holds_steps(*output))
            note_stalled(*output);
        if (holds_steps(*output) && writes_now)
            relieve_pool(*output);
        return 0;
    }
    if (loan)
        socket_loan_drop(loan);
    return has_more ? -ENOMEM : (int)MIN(written, 0);
}

int http_output_send(struct http_output **output, struct socket *socket,
                     const struct http_response *response)
{
    return begin(output, socket, response, true);
}

int http_output_hold(struct http_output **output, struct socket *socket,
                     const struct http_response *response)
{
    return begin(output, socket, response, false);
}

ssize_t http_output_write(struct http_output *output)
{
    return write_some(output->socket, output->unsent, output->loan);
}

ssize_t http_output_write_apart(struct http_output *output)
{
    return advance(output->unsent, socket_write_apart(output->socket, output->unsent, PARTS));
}

void http_output_note(struct http_output **output, ssize_t written)
{
    if (!total((*output)->unsent)) {
        http_output_free(*output);
        *output = NULL;
    } else if (holds_steps(*output)) {
        if (written > 0) {
            forget_stalled(*output);
            note_stalled(*output);
        }
        relieve_pool(*output);
    }
}

void http_output_free(struct http_output *output)
{
    if (output && holds_steps(output))
        forget_stalled(output);
    if (output && output->loan)
        socket_loan_drop(output->loan);
    free(output);
}
