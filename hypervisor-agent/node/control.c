/* Answers the commands that come on the control socket. node.h has the protocol. */
#include "node/agent.h"

#include "channel.h"
#include "host/host.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define MAX_REQUEST 4096
#define ACCEPT_PAUSE_SECONDS 0.1

struct client {
    ev_io socket;
    char request[MAX_REQUEST];
    size_t received;
    char *answer;
    size_t sent;
};

static struct agent *agent;
static ev_io listener;
static ev_timer accept_pause;

static json_int_t counter(const _Atomic uint64_t *count)
{
    return (json_int_t)atomic_load_explicit(count, memory_order_relaxed);
}

static json_t *describe(const struct function *function, const char *state, json_t *pid)
{
    const struct program *program = &function->program;
    return json_pack("{ss ss so ss ss ss ss}",                   //
                     "app", program->app->name,                  //
                     "function", program->spec->name,            //
                     "pid", pid,                                 //
                     "state", state,                             //
                     "vmm", program->backend->name,              //
                     "gate", template_gate_names[program->gate], //
                     "domain", function->domain->name);
}

static json_t *describe_instance(const struct instance *instance)
{
    static const char *const states[] = {"starting", "running", "stopping"};
    const struct sure_counters *counters = &domain_seat(&instance->member)->counters;
    json_t *row =
        describe(instance->function, states[instance->state], json_integer(instance->vm->pid));
    json_object_update_new(row, json_pack("{sb sI sI sI sI sI}",                    //
                                          "emulated", instance->vm->emulated,       //
                                          "requests", counter(&counters->requests), //
                                          "calls", counter(&counters->calls),       //
                                          "errors", counter(&counters->errors),     //
                                          "bytes_in", counter(&counters->bytes_in), //
                                          "bytes_out", counter(&counters->bytes_out)));
    return row;
}

static json_t *list_instances(void)
{
    json_t *rows = json_array();
    for (struct function *f = agent->functions; f < agent->functions + agent->function_count; f++)
        if (f->instance)
            json_array_append_new(rows, describe_instance(f->instance));
        else if (function_is_failing(f))
            json_array_append_new(rows, describe(f, "failing", json_null()));
    return rows;
}

static json_t *list_domains(void)
{
    json_t *rows = json_array();
    for (struct domain *d = agent->domains; d < agent->domains + agent->domain_count; d++) {
        int cells = 0;
        for (uint32_t index = 0; index < d->cells_used; index++)
            cells += d->cells[index].use != CELL_FREE;
        json_array_append_new(rows, json_pack("{ss si}", "domain", d->name, "cells", cells));
    }
    return rows;
}

static json_t *obey(const char *command)
{
    if (command && !strcmp(command, "ps"))
        return json_pack("{so}", "result", list_instances());
    if (command && !strcmp(command, "domains"))
        return json_pack("{so}", "result", list_domains());
    return json_pack("{ss}", "error", "the node does not know this command");
}

static char *answer(const char *text, size_t size)
{
    json_t *request = json_loadb(text, size, 0, NULL);
    json_t *reply = obey(json_string_value(json_object_get(request, "command")));
    char *encoded = json_dumps(reply, JSON_COMPACT);
    json_decref(reply);
    json_decref(request);
    return encoded;
}

/* Returns whether the client has more to come. */
static bool serve(struct client *client)
{
    int fd = client->socket.fd;
    while (!client->answer) {
        ssize_t got = read(fd, client->request + client->received, MAX_REQUEST - client->received);
        if (got < 0)
            return errno == EAGAIN;
        client->received += got;
        if (!got && !(client->answer = answer(client->request, client->received)))
            return false;
    }
    for (size_t size = strlen(client->answer); client->sent < size;) {
        ssize_t put = send(fd, client->answer + client->sent, size - client->sent, MSG_NOSIGNAL);
        if (put < 0)
            return errno == EAGAIN;
        client->sent += put;
    }
    return false;
}

static void on_client(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)events;
    struct client *client = (struct client *)watcher;
    ev_io_stop(loop, watcher);
    if (serve(client)) {
        ev_io_set(watcher, watcher->fd, client->answer ? EV_WRITE : EV_READ);
        ev_io_start(loop, watcher);
        return;
    }
    close(watcher->fd);
    free(client->answer);
    free(client);
}

static void on_connection(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)events;
    int fd = accept4(watcher->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd >= 0 && !channel_peer_is_owner(fd)) {
        close(fd);
    } else if (fd >= 0) {
        struct client *client = host_calloc(1, sizeof *client);
        ev_io_init(&client->socket, on_client, fd, EV_READ);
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

void control_start(struct agent *owner)
{
    agent = owner;
    ev_init(&accept_pause, on_pause_over);
    ev_io_init(&listener, on_connection, agent->control_listener, EV_READ);
    ev_io_start(EV_DEFAULT, &listener);
}
