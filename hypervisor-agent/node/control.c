/* The agent's end of the control socket. node.h has the protocol. */
#include "node/agent.h"

#include "app/text.h"
#include "host/channel.h"
#include "host/host.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define MAX_REQUEST                                                              \
    (64 * SURE_MIB) /* aliases let a manifest repeat its `env` for each function \
                     */
#define ACCEPT_PAUSE_SECONDS 0.1

struct client {
    ev_io socket;
    FILE *stream; /* into `text`: the request, then complaints, then the answer */
    char *text;
    size_t size, sent;
};

static ev_io listener;
static ev_timer accept_pause;

static void hang_up(struct client *client)
{
    ev_io_stop(EV_DEFAULT, &client->socket);
    close(client->socket.fd);
    fclose(client->stream);
    free(client->text);
    free(client);
}

static void on_writable(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop, (void)events;
    struct client *client = (struct client *)watcher;
    ssize_t put =
        send(watcher->fd, client->text + client->sent, client->size - client->sent, MSG_NOSIGNAL);
    client->sent += put > 0 ? put : 0;
    if (client->sent == client->size || (put < 0 && errno != EAGAIN))
        hang_up(client);
}

void control_resume(struct client *client)
{
    text_divert(client ? client->stream : NULL);
}

void control_answer(struct client *client, json_t *result)
{
    text_divert(NULL);
    fflush(client->stream);
    json_t *answer =
        json_pack("{so* so*}", "result", result, "said", json_stringn(client->text, client->size));
    rewind(client->stream);
    json_dumpf(answer, client->stream, JSON_COMPACT);
    json_decref(answer);
    fflush(client->stream);
    ev_io_init(&client->socket, on_writable, client->socket.fd, EV_WRITE);
    ev_io_start(EV_DEFAULT, &client->socket);
}

static void obey(struct client *client)
{
    ev_io_stop(EV_DEFAULT, &client->socket);
    fflush(client->stream);
    json_t *request = json_loadb(client->text, client->size, 0, NULL);
    rewind(client->stream);
    control_resume(client);
    commands_obey(client, request);
    text_divert(NULL);
    json_decref(request);
}

static void on_readable(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop, (void)events;
    struct client *client = (struct client *)watcher;
    static char piece[64 * SURE_KIB];
    ssize_t got = read(watcher->fd, piece, sizeof piece);
    if (got == 0)
        obey(client);
    else if (got < 0 ? errno != EAGAIN
                     : !fwrite(piece, got, 1, client->stream) ||
                           ftell(client->stream) > (long)MAX_REQUEST)
        hang_up(client);
}

static void on_connection(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)events;
    int fd = accept4(watcher->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd >= 0 && !channel_peer_is_owner(fd)) {
        close(fd);
    } else if (fd >= 0) {
        struct client *client = host_calloc(1, sizeof *client);
        client->stream = open_memstream(&client->text, &client->size);
        if (!client->stream)
            errx(1, "out of memory");
        ev_io_init(&client->socket, on_readable, fd, EV_READ);
        ev_io_start(loop, &client->socket);
    } else if (errno != EAGAIN) {
        ev_io_stop(loop, watcher);
        ev_timer_set(&accept_pause, ACCEPT_PAUSE_SECONDS, 0);
        ev_timer_start(loop, &accept_pause);
    }
}

static void on_pause_over(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)timer, (void)events;
    ev_io_start(loop, &listener);
}

void control_start(void)
{
    ev_init(&accept_pause, on_pause_over);
    ev_io_init(&listener, on_connection, agent.control_listener, EV_READ);
    ev_io_start(EV_DEFAULT, &listener);
}
