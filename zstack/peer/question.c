/* Carries a command from one agent to another, and the answer back, without looking at either. */
#include "host/host.h"
#include "peer/roles.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define LINK_PATIENCE 3.0 /* seconds */
#define PER_TURN (256 * SURE_KIB)

/* One side's talk with its own agent: all of one text goes one way, and then all of another back.
 */
struct talk {
    struct exchange exchange; /* first. In use on the side that asks */
    ev_io io;
    struct body text;
    size_t written;

    uint32_t peer;
    ev_timer patience; /* runs while it is listed in `waiting` */
    TAILQ_ENTRY(talk) entry;
    struct exchange *visit; /* on the side that answers */
};

static char folder_path[SURE_MAX_ROUTE + 1];
static TAILQ_HEAD(, talk) waiting = TAILQ_HEAD_INITIALIZER(waiting);

void questions_start(const char *control_folder)
{
    snprintf(folder_path, sizeof folder_path, "%s", control_folder);
}

static void end_talk(struct talk *talk)
{
    ev_io_stop(EV_DEFAULT, &talk->io);
    close(talk->io.fd);
    body_free(&talk->exchange.body);
    body_free(&talk->text);
    free(talk);
}

static void await(struct talk *talk, int fd, int event,
                  void (*ready)(struct ev_loop *, ev_io *, int))
{
    ev_io_stop(EV_DEFAULT, &talk->io);
    ev_io_init(&talk->io, ready, fd, event);
    talk->io.data = talk;
    ev_io_start(EV_DEFAULT, &talk->io);
}

/* These two return 0 at the end, -EAGAIN before it, or another -errno. */
static int read_text(struct talk *talk, size_t limit)
{
    struct body *text = &talk->text;
    if (text->capacity - text->size < PER_TURN) {
        size_t capacity = 2 * text->size + PER_TURN;
        char *data = realloc(text->data, capacity);
        if (!data)
            return -EBUSY;
        text->data = data;
        text->capacity = capacity;
    }
    ssize_t count = recv(talk->io.fd, text->data + text->size, PER_TURN, MSG_DONTWAIT);
    if (count <= 0)
        return count ? -errno : 0;
    text->size += count;
    return text->size > limit ? -EMSGSIZE : -EAGAIN;
}

static int write_text(struct talk *talk)
{
    size_t size = sure_min(talk->text.size - talk->written, PER_TURN);
    ssize_t count =
        size ? send(talk->io.fd, talk->text.data + talk->written, size, MSG_DONTWAIT | MSG_NOSIGNAL)
             : 0;
    if (count < 0)
        return -errno;
    talk->written += count;
    return talk->written < talk->text.size ? -EAGAIN : 0;
}

static void move_body(struct body *to, struct body *from)
{
    body_free(to);
    *to = *from;
    *from = (struct body){0};
}

/* The side that asks. */

static void stop_waiting(struct talk *talk)
{
    ev_timer_stop(EV_DEFAULT, &talk->patience);
    TAILQ_REMOVE(&waiting, talk, entry);
}

static void on_no_link(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    stop_waiting(timer->data);
    end_talk(timer->data);
}

void questions_retry(void)
{
    for (struct talk *talk = TAILQ_FIRST(&waiting), *next; talk; talk = next) {
        next = TAILQ_NEXT(talk, entry);
        struct trunk *trunk = peer_trunk(talk->peer);
        if (!trunk)
            continue;
        stop_waiting(talk);
        if (calling_ask(trunk, &talk->exchange))
            end_talk(talk);
    }
}

static void send_question(struct talk *talk)
{
    ev_timer_init(&talk->patience, on_no_link, LINK_PATIENCE, 0);
    talk->patience.data = talk;
    ev_timer_start(EV_DEFAULT, &talk->patience);
    TAILQ_INSERT_TAIL(&waiting, talk, entry);
    questions_retry();
}

static void on_asker_writable(struct ev_loop *loop, ev_io *io, int events)
{
    (void)loop, (void)events;
    if (write_text(io->data) != -EAGAIN)
        end_talk(io->data);
}

static void on_answer(struct exchange *exchange, struct reply *reply)
{
    struct talk *talk = (struct talk *)exchange;
    if (reply->status == -ERESTART) {
        send_question(talk);
        return;
    }
    body_free(&exchange->body);
    if (reply->pages.data)
        move_body(&talk->text, &reply->pages);
    else if (reply->size && (talk->text.data = malloc(reply->size)))
        memcpy(talk->text.data, reply->data, talk->text.size = reply->size);
    await(talk, talk->io.fd, EV_WRITE, on_asker_writable);
}

static void on_asker_readable(struct ev_loop *loop, ev_io *io, int events)
{
    (void)events;
    struct talk *talk = io->data;
    int error = read_text(talk, QUESTION_MAX_SIZE);
    if (error == -EAGAIN)
        return;
    if (error) {
        end_talk(talk);
        return;
    }
    ev_io_stop(loop, io);
    move_body(&talk->exchange.body, &talk->text);
    send_question(talk);
}

void question_ask(uint32_t peer, int socket)
{
    struct talk *talk = socket < 0 ? NULL : calloc(1, sizeof *talk);
    if (!talk) {
        close(socket);
        return;
    }
    talk->exchange = (struct exchange){.done = on_answer, .deadline = SURE_NEVER};
    talk->peer = peer;
    await(talk, socket, EV_READ, on_asker_readable);
}

/* The side that answers. */

static void answer(struct talk *talk, int error)
{
    struct reply reply = {.status = -ECONNRESET};
    if (!error) {
        reply = (struct reply){.status = 200, .data = talk->text.data, .size = talk->text.size};
        move_body(&reply.pages, &talk->text);
    }
    talk->visit->done(talk->visit, &reply);
    body_free(&reply.pages);
    end_talk(talk);
}

static void on_agent_readable(struct ev_loop *loop, ev_io *io, int events)
{
    (void)loop, (void)events;
    int error = read_text(io->data, SURE_MAX_BODY);
    if (error != -EAGAIN)
        answer(io->data, error);
}

static void on_agent_writable(struct ev_loop *loop, ev_io *io, int events)
{
    (void)loop, (void)events;
    struct talk *talk = io->data;
    if (write_text(talk) == -EAGAIN)
        return;
    /* An agent that stopped reading may have said why. */
    shutdown(io->fd, SHUT_WR);
    body_free(&talk->text);
    await(talk, io->fd, EV_READ, on_agent_readable);
}

static int connect_to_agent(void)
{
    int folder = open(folder_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return -1;
    struct sockaddr_un address = host_socket_address(folder, NODE_CONTROL_SOCKET);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) < 0) {
        close(fd);
        fd = -1;
    }
    close(folder);
    return fd;
}

int question_pass_on(struct exchange *exchange)
{
    struct talk *talk = calloc(1, sizeof *talk);
    int fd = talk ? connect_to_agent() : -1;
    if (fd < 0) {
        free(talk);
        return -ECONNRESET;
    }
    talk->visit = exchange;
    exchange->job = talk;
    move_body(&talk->text, &exchange->body);
    await(talk, fd, EV_WRITE, on_agent_writable);
    return 0;
}

void question_abandon(void *job)
{
    end_talk(job);
}
