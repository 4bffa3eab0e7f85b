/* Commands to other nodes' agents, which the gateways carry. */
#include "node/cluster/inner.h"

#include "app/text.h"
#include "host/host.h"

#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct question {
    ev_io socket;
    ev_timer patience;
    const struct peer *peer;
    asking_callback *callback;
    void *context;
    char *request;
    size_t size, sent;
    FILE *stream;
    char *answer;
    size_t answer_size;
};

static void finish(struct question *question)
{
    ev_io_stop(EV_DEFAULT, &question->socket);
    ev_timer_stop(EV_DEFAULT, &question->patience);
    close(question->socket.fd);
    fclose(question->stream);
    json_t *answer = json_loadb(question->answer, question->answer_size, 0, NULL);
    question->callback(question->context, question->peer, answer);
    json_decref(answer);
    free(question->answer);
    free(question->request);
    free(question);
}

static void on_patience(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    finish(timer->data);
}

static void on_socket(struct ev_loop *loop, ev_io *watcher, int events)
{
    static char piece[64 * SURE_KIB];
    struct question *question = (struct question *)watcher;
    ssize_t count = events & EV_WRITE ? send(watcher->fd, question->request + question->sent,
                                             question->size - question->sent, MSG_NOSIGNAL)
                                      : read(watcher->fd, piece, sizeof piece);
    if (count <= 0) {
        if (!count || errno != EAGAIN)
            finish(question);
    } else if (!(events & EV_WRITE)) {
        fwrite(piece, count, 1, question->stream);
    } else if ((question->sent += count) == question->size) {
        shutdown(watcher->fd, SHUT_WR);
        ev_io_stop(loop, watcher);
        ev_io_set(watcher, watcher->fd, EV_READ);
        ev_io_start(loop, watcher);
    }
}

void asking_ask(const struct peer *peer, const json_t *request, double seconds,
                asking_callback *callback, void *context)
{
    struct question *question = host_calloc(1, sizeof *question);
    *question = (struct question){.peer = peer,
                                  .callback = callback,
                                  .context = context,
                                  .request = json_dumps(request, JSON_COMPACT)};
    if (!question->request ||
        !(question->stream = open_memstream(&question->answer, &question->answer_size)))
        errx(1, "out of memory");
    question->size = strlen(question->request);

    int ends[2] = {-1, -1};
    bool has_socket = !socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends);
    ev_io_init(&question->socket, on_socket, ends[0], EV_WRITE);
    ev_timer_init(&question->patience, on_patience, has_socket ? seconds : 0, 0);
    question->patience.data = question;
    if (seconds || !has_socket)
        ev_timer_start(EV_DEFAULT, &question->patience);
    if (!has_socket)
        return;
    gateway_send(&(struct gateway_order){.kind = GATEWAY_ASK_PEER, .peer.number = peer->number},
                 &ends[1], 1);
    close(ends[1]);
    ev_io_start(EV_DEFAULT, &question->socket);
}

struct round {
    asking_callback *callback;
    void *context;
    size_t left;
};

static void on_answer(void *context, const struct peer *peer, const json_t *answer)
{
    struct round *round = context;
    if (peer)
        round->callback(round->context, peer, answer);
    if (--round->left)
        return;
    round->callback(round->context, NULL, NULL);
    free(round);
}

static void on_all_asked(int events, void *round)
{
    (void)events;
    on_answer(round, NULL, NULL);
}

void asking_ask_all(json_t *request, double seconds, asking_callback *callback, void *context)
{
    struct round *round = host_calloc(1, sizeof *round);
    *round = (struct round){callback, context, 1};
    const struct peer *peer;
    TAILQ_FOREACH (peer, &peers, entry) {
        if (peer == self || !peer->joined)
            continue;
        round->left++;
        asking_ask(peer, request, seconds, on_answer, round);
    }
    json_decref(request);
    ev_once(EV_DEFAULT, -1, 0, 0, on_all_asked, round);
}

void asking_relay(struct client *client, const struct peer *peer, const json_t *answer)
{
    control_resume(client);
    if (!answer)
        text_complain("node %s did not answer", peer->name);
    char *said = host_format("%s", commands_text(answer, "said")), *rest = said;
    for (const char *line; (line = strsep(&rest, "\n")) && *line;)
        text_complain("on node %s: %s", peer->name, line + (strncmp(line, "sure: ", 6) ? 0 : 6));
    free(said);
    control_resume(NULL);
}
