#include "app/document.h"

#include "app/text.h"
#include "host/host.h"

#include <err.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

/* libyaml takes time that is quadratic in each of these. */
#define MAX_DEPTH 16
#define MAX_ANCHORS 256

__attribute__((format(printf, 3, 0))) static void report(const char *path, size_t line,
                                                         const char *format, va_list arguments)
{
    char *where = host_format("%s:%zu", path, line);
    text_complain_at(where, format, arguments);
    free(where);
}

__attribute__((format(printf, 3, 4))) static bool fail(const char *path, size_t line,
                                                       const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report(path, line, format, arguments);
    va_end(arguments);
    return false;
}

bool document_fail(const struct document *document, const yaml_node_t *node, const char *format,
                   ...)
{
    va_list arguments;
    va_start(arguments, format);
    report(document->path, document_line(node), format, arguments);
    va_end(arguments);
    return false;
}

static bool fail_to_parse(const char *path, const yaml_parser_t *parser, const char *text)
{
    if (parser->error == YAML_MEMORY_ERROR)
        errx(1, "out of memory");
    if (parser->error == YAML_READER_ERROR) {
        size_t line = 1;
        for (size_t i = 0; i < parser->problem_offset; i++)
            line += text[i] == '\n';
        return fail(path, line, "%s; save the file as plain UTF-8 text", parser->problem);
    }
    static const char advice[] = "use plain spaces (no tabs or no-break spaces), close each "
                                 "bracket and quote, and quote text that has punctuation";
    size_t line = parser->problem_mark.line + 1;
    if (!parser->context)
        return fail(path, line, "not valid YAML: %s; %s", parser->problem, advice);
    return fail(path, line, "not valid YAML: %s (%s from line %zu); %s", parser->problem,
                parser->context, parser->context_mark.line + 1, advice);
}

struct tally {
    int documents, depth, anchors;
};

static const char *scalar_problem(const yaml_event_t *event)
{
    const char *tag = (const char *)event->data.scalar.tag;
    if (memchr(event->data.scalar.value, 0, event->data.scalar.length))
        return "text cannot hold a NUL character; remove it";
    /* YAML would drop the "!important" from "!important note" without a word. */
    if (tag && strcmp(tag, YAML_STR_TAG) != 0)
        return "YAML tags are not supported; quote text that starts with '!'";
    return NULL;
}

static const char *event_problem(const yaml_event_t *event, struct tally *tally)
{
    const char *problem = NULL;
    switch (event->type) {
    case YAML_DOCUMENT_START_EVENT:
        tally->documents++;
        break;
    case YAML_SCALAR_EVENT:
        tally->anchors += !!event->data.scalar.anchor;
        problem = scalar_problem(event);
        break;
    case YAML_SEQUENCE_START_EVENT:
        tally->anchors += !!event->data.sequence_start.anchor;
        tally->depth++;
        break;
    case YAML_MAPPING_START_EVENT:
        tally->anchors += !!event->data.mapping_start.anchor;
        tally->depth++;
        break;
    case YAML_SEQUENCE_END_EVENT:
    case YAML_MAPPING_END_EVENT:
        tally->depth--;
        break;
    default:
        break;
    }
    if (tally->documents > 1)
        return "a second YAML document starts here; remove the '---', or give it its own folder";
    if (tally->depth > MAX_DEPTH)
        return "nested too deeply; remove the extra brackets or indentation";
    if (tally->anchors > MAX_ANCHORS)
        return "too many anchors (&NAME); write some of the values out";
    return problem;
}

static void start_parser(yaml_parser_t *parser, const char *text, size_t size)
{
    if (!yaml_parser_initialize(parser))
        errx(1, "out of memory");
    yaml_parser_set_input_string(parser, (const unsigned char *)text, size);
}

/* A pass of its own, because the loader cannot be stopped half way. */
static bool check_events(const char *path, const char *text, size_t size)
{
    yaml_parser_t parser;
    start_parser(&parser, text, size);
    struct tally tally = {0};
    bool ok = true;
    for (bool ended = false; ok && !ended;) {
        yaml_event_t event;
        if (!yaml_parser_parse(&parser, &event)) {
            ok = fail_to_parse(path, &parser, text);
            break;
        }
        const char *problem = event_problem(&event, &tally);
        if (problem)
            ok = fail(path, event.start_mark.line + 1, "%s", problem);
        ended = event.type == YAML_STREAM_END_EVENT;
        yaml_event_delete(&event);
    }
    yaml_parser_delete(&parser);
    return ok && (tally.documents ||
                  fail(path, 1, "the file is empty; 'sure new NAME' writes one to start from"));
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(document_text(a), document_text(b));
}

static void keep_node(void *node)
{
    (void)node;
}

static bool check_key(const struct document *document, const yaml_node_t *key, void **seen)
{
    const char *name = document_text(key);
    if (!name)
        return document_fail(document, key, "a key must be text; quote text that has brackets");
    if (!strcmp(name, "<<"))
        return document_fail(document, key, "merging with '<<' is not supported; write the keys");
    const yaml_node_t *const *first = tfind(key, seen, compare_keys);
    if (first)
        return document_fail(document, key,
                             "repeated key " TEXT_QUOTED ", first on line %zu; keep one of them",
                             name, document_line(*first));
    if (!tsearch(key, seen, compare_keys))
        errx(1, "out of memory");
    return true;
}

static bool check_keys(struct document *document)
{
    bool ok = true;
    yaml_document_t *tree = &document->tree;
    for (yaml_node_t *node = tree->nodes.start; ok && node < tree->nodes.top; node++) {
        if (node->type != YAML_MAPPING_NODE)
            continue;
        void *seen = NULL;
        for (size_t i = 0; ok && i < document_count(node); i++)
            ok = check_key(document, document_key(document, node, i), &seen);
        tdestroy(seen, keep_node);
    }
    return ok;
}

bool document_parse(struct document *document, const char *path, const char *text, size_t size)
{
    document->path = path;
    if (!check_events(path, text, size))
        return false;
    yaml_parser_t parser;
    start_parser(&parser, text, size);
    bool ok = yaml_parser_load(&parser, &document->tree) || fail_to_parse(path, &parser, text);
    yaml_parser_delete(&parser);
    if (ok && !check_keys(document)) {
        document_close(document);
        return false;
    }
    return ok;
}

void document_close(struct document *document)
{
    yaml_document_delete(&document->tree);
}

size_t document_line(const yaml_node_t *node)
{
    return node->start_mark.line + 1;
}

const char *document_text(const yaml_node_t *node)
{
    return node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;
}

bool document_flag(const struct document *document, const yaml_node_t *value, const char *key,
                   bool *flag)
{
    const char *text = (const char *)value->data.scalar.value;
    *flag = !strcasecmp(text, "true");
    return *flag || !strcasecmp(text, "false") ||
           document_fail(document, value, "'%s' is " TEXT_QUOTED "; write true or false", key,
                         text);
}

bool document_is_null(const yaml_node_t *node)
{
    const char *text = document_text(node);
    return text && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           (!*text || !strcmp(text, "~") || !strcmp(text, "null"));
}

size_t document_count(const yaml_node_t *node)
{
    if (node->type == YAML_MAPPING_NODE)
        return node->data.mapping.pairs.top - node->data.mapping.pairs.start;
    if (node->type == YAML_SEQUENCE_NODE)
        return node->data.sequence.items.top - node->data.sequence.items.start;
    return !document_is_null(node);
}

yaml_node_t *document_item(struct document *document, yaml_node_t *list, size_t index)
{
    if (list->type != YAML_SEQUENCE_NODE)
        return list;
    return yaml_document_get_node(&document->tree, list->data.sequence.items.start[index]);
}

yaml_node_t *document_key(struct document *document, const yaml_node_t *mapping, size_t index)
{
    return yaml_document_get_node(&document->tree, mapping->data.mapping.pairs.start[index].key);
}

yaml_node_t *document_value(struct document *document, const yaml_node_t *mapping, size_t index)
{
    return yaml_document_get_node(&document->tree, mapping->data.mapping.pairs.start[index].value);
}
