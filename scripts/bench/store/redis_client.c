/*
 * Runs workload.h on Redis, and prints the microseconds for an operation. The callers are dealt out
 * over the connections. Each connection is a pipeline, and sends all that is ready in one write.
 *
 *   redis_client SOCKET JOB MS KEYS SIZE CALLERS CONNECTIONS
 */
#include "workload.h"

#include <err.h>
#include <errno.h>
#include <hiredis/hiredis.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>

#define INDEX "index" /* Redis keeps no order, so lists come from a sorted set of the keys */
#define SWAP_SCRIPT \
    "if redis.call('GET', KEYS[1]) == ARGV[1] then return redis.call('SET', KEYS[1], ARGV[2]) end"
#define SOCKET_BUFFER (4 << 20)
#define TEXT(number) #number
#define DECIMAL(number) TEXT(number)

struct connection {
    int socket;
    redisReader *reader;
    char *out; /* has room for a step of each caller */
    size_t sent, queued;
    struct caller *callers; /* whose replies come in this order, round and round */
    size_t count, next;
};

static struct workload load;
static char swap_digest[41];
static size_t running;

static char *reserve(struct connection *connection, size_t size)
{
    connection->queued += size;
    return connection->out + connection->queued - size;
}

/* Commands are written in place: hiredis's formatting would cost more than Redis's answer. */
static void add_count(struct connection *connection, char type, size_t count)
{
    size_t digits = 1;
    for (size_t rest = count; rest >= 10; rest /= 10)
        digits++;
    char *at = reserve(connection, digits + 3);
    at[0] = type;
    at[digits + 1] = '\r';
    at[digits + 2] = '\n';
    for (; digits; count /= 10)
        at[digits--] = (char)('0' + count % 10);
}

static char *add_argument(struct connection *connection, size_t size)
{
    add_count(connection, '$', size);
    char *at = reserve(connection, size + 2);
    at[size] = '\r';
    at[size + 1] = '\n';
    return at;
}

static void add_words(struct connection *connection, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t size = strlen(words[i]);
        memcpy(add_argument(connection, size), words[i], size);
    }
}

static void begin_command(struct connection *connection, size_t later, const char *const *words)
{
    size_t count = 0;
    while (words[count])
        count++;
    add_count(connection, '*', count + later);
    add_words(connection, words, count);
}

/* `later` more arguments follow these. */
#define COMMAND(connection, later, ...) \
    begin_command(connection, later, (const char *const[]){__VA_ARGS__, NULL})

static void add_value(struct connection *connection, struct stamp stamp)
{
    write_value(add_argument(connection, load.size), load.size, stamp);
}

static void queue_step(struct connection *connection, const struct caller *caller)
{
    if (caller->verb == PUT) {
        size_t expiry_words = caller_ttl(caller) ? 2 : 0;
        COMMAND(connection, 1 + expiry_words, "SET", caller->key);
        add_value(connection, caller->stamp);
        add_words(connection, (const char *const[]){"EX", DECIMAL(TTL_SECONDS)}, expiry_words);
    } else if (caller->verb == SWAP) {
        COMMAND(connection, 2, "EVALSHA", swap_digest, "1", caller->key);
        add_value(connection, stamp_before(caller));
        add_value(connection, caller->stamp);
    } else if (caller->verb == LIST) {
        char after[KEY_SIZE + 1], limit[16];
        snprintf(after, sizeof after, "(%s", caller->key);
        snprintf(limit, sizeof limit, "%d", KEYS_PER_PAGE);
        COMMAND(connection, 0, "ZRANGEBYLEX", INDEX, after, "+", "LIMIT", "0", limit);
    } else {
        COMMAND(connection, 0, caller->verb == DELETE ? "DEL" : "GET", caller->key);
    }
}

static bool check_page(const struct caller *caller, const redisReply *page)
{
    bool is_right = page->type == REDIS_REPLY_ARRAY && page->elements == keys_in_page(caller);
    for (size_t i = 0; is_right && i < page->elements; i++)
        is_right = check_listed(caller, i, page->element[i]->str);
    return is_right;
}

static bool check_reply(struct caller *caller, const redisReply *reply)
{
    switch (caller->verb) {
    case PUT:
    case SWAP:
        return reply->type == REDIS_REPLY_STATUS && !strcmp(reply->str, "OK");
    case DELETE:
        return reply->type == REDIS_REPLY_INTEGER && reply->integer == 1;
    case LIST:
        return check_page(caller, reply);
    case GET_ABSENT:
        return reply->type == REDIS_REPLY_NIL;
    default:
        return reply->type == REDIS_REPLY_STRING && check_value(caller, reply->str, reply->len);
    }
}

static void take_reply(struct connection *connection, const redisReply *reply)
{
    struct caller *caller;
    do
        caller = &connection->callers[connection->next++ % connection->count];
    while (caller->verb == STOP);
    if (!check_reply(caller, reply))
        errx(1, "wrong reply for %s: %.80s", caller->key, reply->str ? reply->str : "");
    caller_advance(caller);
    if (caller->verb == STOP) {
        running--;
        return;
    }
    if (connection->sent) {
        connection->queued -= connection->sent;
        memmove(connection->out, connection->out + connection->sent, connection->queued);
        connection->sent = 0;
    }
    queue_step(connection, caller);
}

static void receive(struct connection *connection)
{
    static char bytes[256 * 1024];
    ssize_t size = recv(connection->socket, bytes, sizeof bytes, 0);
    if (size <= 0 || redisReaderFeed(connection->reader, bytes, size))
        errx(1, "Redis has gone");
    for (void *reply;; freeReplyObject(reply)) {
        if (redisReaderGetReply(connection->reader, &reply))
            errx(1, "%s", connection->reader->errstr);
        if (!reply)
            return;
        take_reply(connection, reply);
    }
}

/* Returns what to wait for. */
static short transmit(struct connection *connection)
{
    size_t left = connection->queued - connection->sent;
    ssize_t size =
        left ? send(connection->socket, connection->out + connection->sent, left, MSG_DONTWAIT) : 0;
    if (size < 0 && errno != EAGAIN)
        err(1, "send");
    connection->sent += size < 0 ? 0 : size;
    return connection->sent < connection->queued ? POLLIN | POLLOUT : POLLIN;
}

static redisReply *checked(redisReply *reply)
{
    if (!reply || reply->type == REDIS_REPLY_ERROR)
        errx(1, "%s", reply ? reply->str : "Redis has gone");
    return reply;
}

static redisContext *connect_to(const char *path)
{
    redisContext *context = redisConnectUnix(path);
    if (!context || context->err)
        errx(1, "cannot connect to %s", path);
    setsockopt(context->fd, SOL_SOCKET, SO_SNDBUF, &(int){SOCKET_BUFFER}, sizeof(int));
    context->reader->maxbuf = 0; /* it keeps its buffer */
    return context;
}

static void fill_index(redisContext *context)
{
    char key[KEY_SIZE];
    for (uint64_t i = 0; i < load.keys; i++) {
        spell_key(key, 2 * i);
        redisAppendCommand(context, "ZADD " INDEX " 0 %s", key);
    }
    for (uint64_t i = 0; i < load.keys; i++) {
        void *reply = NULL;
        redisGetReply(context, &reply);
        freeReplyObject(checked(reply));
    }
}

static void open_connection(struct connection *connection, const char *path, size_t first,
                            size_t count)
{
    const redisContext *context = connect_to(path);
    *connection = (struct connection){context->fd, context->reader, .count = count,
                                      .out = malloc(count * (2 * load.size + 256)),
                                      .callers = calloc(count, sizeof(struct caller))};
    if (!connection->out || !connection->callers)
        err(1, "malloc");
    for (size_t i = 0; i < count; i++) {
        connection->callers[i] = caller_start(&load, first + i);
        queue_step(connection, &connection->callers[i]);
    }
    running += count;
}

static unsigned long number(const char *text)
{
    return strtoul(text, NULL, 10);
}

int main(int argc, char **argv)
{
    size_t count = argc == 8 ? number(argv[7]) : 0;
    if (!count ||
        !workload_set(&load, argv[2], number(argv[4]), number(argv[5]), number(argv[6])) ||
        load.callers % count)
        errx(2, "usage: redis_client SOCKET JOB MS KEYS SIZE CALLERS CONNECTIONS");
    redisContext *control = connect_to(argv[1]);
    snprintf(swap_digest, sizeof swap_digest, "%s",
             checked(redisCommand(control, "SCRIPT LOAD %s", SWAP_SCRIPT))->str);
    if (load.job == JOB_FILL)
        fill_index(control);

    struct connection connections[count];
    struct pollfd polls[count];
    for (size_t i = 0, each = load.callers / count; i < count; i++)
        open_connection(&connections[i], argv[1], i * each, each);
    load.window = window_open(number(argv[3]), load.callers);
    for (size_t i = 0; i < count; i++)
        polls[i] = (struct pollfd){connections[i].socket, transmit(&connections[i]), 0};
    while (running) {
        if (count == 1 && polls[0].events == POLLIN)
            polls[0].revents = POLLIN; /* recv can do the waiting */
        else if (poll(polls, count, -1) < 0)
            err(1, "poll");
        for (size_t i = 0; i < count; i++) {
            if (polls[i].revents & ~POLLOUT)
                receive(&connections[i]);
            if (polls[i].revents)
                polls[i].events = transmit(&connections[i]);
        }
    }
    printf("%.9g\n", load.window.us_each);
    return 0;
}
