#include "cli/log_merge.h"

#include "cli/control.h"
#include "host/host.h"
#include "node/cluster/base64.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

/* One node's lines. */
struct source {
    char *text;
    size_t size;
    const char *next;
};

bool log_merge_is_needed(void)
{
    return control_is_there() &&
           json_is_true(control_ask(json_pack("{ss}", "command", "in-cluster")));
}

/* `request` holds the place that has been reached. Returns whether there may be more. */
static bool read_piece(json_t *request, FILE *stream)
{
    json_t *piece = control_ask(json_incref(request));
    size_t size;
    char *lines = base64_decode(json_string_value(json_object_get(piece, "lines")), &size),
         *rest = lines;
    for (char *line; (line = strsep(&rest, "\n")) && rest;)
        fprintf(stream, "%s\n", line);
    json_object_del(piece, "lines");
    json_object_update(request, piece);
    json_decref(piece);
    free(lines);
    return size;
}

static struct source read_node(const char *app, const char *node)
{
    static json_t *requests;
    requests = requests ? requests : json_object();
    if (!json_object_get(requests, node))
        json_object_set_new(requests, node,
                            json_pack("{ss ss ss}", "command", "log", "app", app, "node", node));
    struct source source = {0};
    FILE *stream = open_memstream(&source.text, &source.size);
    if (!stream)
        errx(1, "out of memory");
    while (read_piece(json_object_get(requests, node), stream))
        continue;
    fclose(stream);
    source.next = source.text;
    return source;
}

/* A line starts with its time, which sorts as text. */
static struct source *earliest(struct source *sources, size_t count)
{
    struct source *best = NULL;
    for (struct source *source = sources; source < sources + count; source++)
        if (source->next && *source->next &&
            (!best || strncmp(source->next, best->next, strcspn(best->next, " ")) < 0))
            best = source;
    return best;
}

FILE *log_merge_next(const char *app)
{
    json_t *nodes = control_ask(json_pack("{ss}", "command", "nodes")), *row;
    FILE *merged = tmpfile();
    if (!merged)
        err(EXIT_FAILURE, "cannot make a temporary file");
    if (!nodes)
        exit(EXIT_FAILURE);
    struct source *sources = host_calloc(json_array_size(nodes), sizeof *sources);
    size_t i;
    json_array_foreach (nodes, i, row)
        if (strcmp(json_string_value(json_object_get(row, "state")), "lost") != 0)
            sources[i] = read_node(app, json_string_value(json_object_get(row, "node")));
    for (struct source *source; (source = earliest(sources, json_array_size(nodes)));) {
        size_t length = strcspn(source->next, "\n") + 1;
        fwrite(source->next, length, 1, merged);
        source->next += length;
    }
    for (i = 0; i < json_array_size(nodes); i++)
        free(sources[i].text);
    free(sources);
    json_decref(nodes);
    rewind(merged);
    return merged;
}
