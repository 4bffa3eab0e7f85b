/* Makes the function's calls, each on a connection of its own from a pool that grows as needed. */
#include "abi/head.h"
#include "process.h"

#include <ctype.h>
#include <sys/queue.h>

struct line {
    struct connection connection; /* first */
    struct pool *pool;
    SLIST_ENTRY(line) idle;
    uint64_t cookie; /* of the call that it carries */
};

struct pool {
    uint16_t port;
    SLIST_HEAD(, line) idle; /* the last one used comes first, as it is still in the cache */
};

static struct pool pools[SURE_MAX_FUNCTIONS];
static size_t pool_count;

void client_start(const char *ports)
{
    for (char *end; ports && pool_count < SURE_MAX_FUNCTIONS; ports = end) {
        pools[pool_count].port = strtoul(ports, &end, 10);
        if (end == ports)
            break;
        pool_count++;
    }
}

static void on_response(struct connection *connection, const struct parsed *response)
{
    static struct bytes head;
    struct line *line = (struct line *)connection;
    headers_read(&head, response);
    struct sure_event event = {
        .kind = SURE_EVENT_OUTCOME,
        .status = response->status,
        .buffer = response->buffer,
        .cookie = line->cookie,
    };
    gate_add_event(event, head.data, head.size, response->body, response->body_size);
    SLIST_INSERT_HEAD(&line->pool->idle, line, idle);
}

/* No service or sidecar closes a connection, so this is the end of the run. */
static void on_end(struct connection *connection)
{
    (void)connection;
    exit(0);
}

static struct line *take_line(struct pool *pool)
{
    struct line *line = SLIST_FIRST(&pool->idle);
    if (line) {
        SLIST_REMOVE_HEAD(&pool->idle, idle);
        return line;
    }
    if (!(line = malloc(sizeof *line)))
        err(1, "cannot grow a pool");
    *line = (struct line){.connection = {.received = on_response, .ended = on_end}, .pool = pool};
    connection_dial(&line->connection, pool->port);
    return line;
}

static void add_encoded_path(struct bytes *head, const char *path)
{
    static const char hex[] = "0123456789ABCDEF";
    for (const unsigned char *c = (const unsigned char *)path; *c; c++) {
        if (isalnum(*c) || strchr("/-._~", *c))
            bytes_add(head, c, 1);
        else
            bytes_add(head, (char[]){'%', hex[*c >> 4], hex[*c & 15]}, 3);
    }
}

size_t client_target_count(void)
{
    return pool_count;
}

void client_call(const struct sure_op *op)
{
    static struct bytes head;
    head.size = 0;
    bytes_add_text(&head, headers_find(op, HEAD_METHOD, "POST"));
    bytes_add_text(&head, " ");
    add_encoded_path(&head, headers_find(op, HEAD_PATH, "/"));
    const char *query = headers_find(op, HEAD_QUERY, NULL);
    if (query) {
        bytes_add_text(&head, "?");
        bytes_add_text(&head, query);
    }
    bytes_add_text(&head, " HTTP/1.1\r\n");
    headers_write(&head, op); /* first, where a listener looks for HEAD_PORT */
    bytes_add_text(&head, "Host: localhost\r\n");

    struct line *line = take_line(&pools[op->target]);
    line->cookie = op->cookie;
    connection_send(&line->connection, &head, (const char *)op->body, op->body_size, op->buffer);
}
