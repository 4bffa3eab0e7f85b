/* Every C function of the growth benchmark. The path names the job, and the query its size. */
#include <sure.h>

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ECHO_PORT 7

struct job {
    sure_msg *request;
    const char *to; /* a function or a topic */
    size_t count, size;
};

static sure_msg *done(void)
{
    return sure_printf("done");
}

static bool is_sound(sure_msg *reply, size_t size)
{
    bool is_whole = sure_status(reply) == 200 && sure_size(reply) == size;
    sure_free(reply);
    return is_whole;
}

static sure_msg *weigh(struct job job)
{
    return sure_printf("%zu", sure_size(job.request));
}

static sure_msg *make(struct job job)
{
    return sure_alloc(job.size);
}

static sure_msg *print(struct job job)
{
    for (size_t i = 0; i < job.count; i++)
        printf("line %zu\n", i);
    return done();
}

/* Each of a chain's functions has the next one's name in its `env`. */
static sure_msg *relay(struct job job)
{
    if (!job.count)
        return done();
    char left[24];
    snprintf(left, sizeof left, "%zu", job.count - 1);
    sure_msg *onward = sure_alloc(0), *reply;
    bool has_failed = sure_set_path(onward, "/relay") || sure_set_query(onward, "count", left) ||
                      sure_call(getenv("NEXT"), onward, &reply) || sure_status(reply) != 200;
    return has_failed ? NULL : reply;
}

static sure_msg *call(struct job job)
{
    sure_task *tasks = calloc(job.count, sizeof *tasks);
    for (size_t i = 0; i < job.count; i++)
        tasks[i] = (sure_task){.function = job.to, .request = sure_alloc(job.size)};
    bool ok = !sure_call_all(tasks, job.count);
    for (size_t i = 0; ok && i < job.count; i++)
        ok = is_sound(tasks[i].reply, job.size);
    free(tasks);
    return ok ? done() : NULL;
}

static sure_msg *stream(struct job job)
{
    sure_conn *parts;
    int error = sure_stream(sure_alloc(0), &parts);
    for (size_t i = 0; !error && i < job.count; i++)
        error = sure_send(parts, sure_alloc(job.size));
    return NULL;
}

/* Streams nothing until its client has gone. */
static sure_msg *hold(struct job job)
{
    (void)job;
    sure_conn *parts;
    sure_msg *none;
    if (!sure_stream(sure_alloc(0), &parts))
        sure_receive(parts, &none);
    return NULL;
}

/* Calls `stream`, whose parts arrive as one reply. */
static sure_msg *gather(struct job job)
{
    sure_msg *onward = sure_alloc(0), *reply;
    bool has_failed = sure_set_path(onward, "/stream") ||
                      sure_set_query(onward, "count", sure_query(job.request, "count")) ||
                      sure_set_query(onward, "size", sure_query(job.request, "size")) ||
                      sure_call(job.to, onward, &reply) || !is_sound(reply, job.count * job.size);
    return has_failed ? NULL : done();
}

/* Opens so many connections, and has a message echoed on each. */
static sure_msg *talk(struct job job)
{
    sure_conn **peers = calloc(job.count, sizeof(sure_conn *));
    sure_msg *echo;
    bool ok = true;
    for (size_t i = 0; ok && i < job.count; i++)
        ok = !sure_connect(job.to, ECHO_PORT, &peers[i]);
    for (size_t i = 0; ok && i < job.count; i++)
        ok = !sure_send(peers[i], sure_alloc(job.size));
    for (size_t i = 0; ok && i < job.count; i++)
        ok = !sure_receive(peers[i], &echo) && is_sound(echo, job.size) && !sure_close(peers[i]);
    free(peers);
    return ok ? done() : NULL;
}

static sure_msg *publish(struct job job)
{
    return sure_publish(job.to, sure_alloc(job.size)) ? NULL : done();
}

static void echo_each(sure_conn *peer)
{
    for (sure_msg *message; !sure_receive(peer, &message);)
        sure_send(peer, message);
}

int sure_init(void)
{
    return sure_listen(ECHO_PORT, echo_each);
}

static size_t number(const sure_msg *request, const char *name)
{
    const char *text = sure_query(request, name);
    return text ? strtoul(text, NULL, 10) : 0;
}

sure_msg *sure_handle(sure_msg *request)
{
    static const struct {
        const char *path;
        sure_msg *(*run)(struct job);
    } jobs[] = {
        {"/weigh", weigh},     {"/make", make},     {"/print", print},   {"/relay", relay},
        {"/call", call},       {"/stream", stream}, {"/gather", gather}, {"/talk", talk},
        {"/publish", publish}, {"/hold", hold},
    };
    if (sure_topic(request))
        return done();
    for (size_t i = 0; i < sizeof jobs / sizeof *jobs; i++)
        if (!strcmp(sure_path(request), jobs[i].path))
            return jobs[i].run((struct job){request, sure_query(request, "to"),
                                            number(request, "count"), number(request, "size")});
    return request;
}
