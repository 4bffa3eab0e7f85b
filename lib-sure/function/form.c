/*
 * application/x-www-form-urlencoded, in a query or a body. Each look-up reads the text afresh and
 * decodes only what it finds, so a body may be large, or change in between.
 */
#include "abi/head.h"
#include "function/library.h"

#include <ctype.h>
#include <errno.h>

struct decoded {
    struct decoded *next;
    size_t block_size;
    char text[];
};

/* Encoded text, which need not end in a NUL. */
struct span {
    const char *at, *end;
};

static struct span span_of(const char *text)
{
    return (struct span){text, text + strlen(text)};
}

/* Takes what comes before `separator` off the front, and the separator too. */
static struct span take_until(struct span *text, char separator)
{
    const char *found = memchr(text->at, separator, text->end - text->at);
    struct span taken = {text->at, found ? found : text->end};
    text->at = found ? found + 1 : text->end;
    return taken;
}

static int hex_value(char digit)
{
    return digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10;
}

/* A bad escape stays as it is, and so does %00. */
static char take_byte(struct span *text)
{
    const char *in = text->at;
    bool escape = *in == '%' && text->end - in > 2 && isxdigit((unsigned char)in[1]) &&
                  isxdigit((unsigned char)in[2]);
    int byte = escape ? hex_value(in[1]) * 16 + hex_value(in[2]) : 0;
    text->at += byte ? 3 : 1;
    return (char)(byte ? byte : *in == '+' ? ' ' : *in);
}

static bool spells(struct span text, const char *name)
{
    while (text.at < text.end)
        if (!*name || take_byte(&text) != *name++)
            return false;
    return !*name;
}

/* The message keeps the result, and only one of each, so asking again costs no memory. */
static const char *decode(sure_msg *message, struct span value)
{
    size_t block_size = sizeof(struct decoded) + (value.end - value.at) + 1;
    for (struct decoded *old = message->decoded; old; old = old->next)
        if (old->block_size == block_size && spells(value, old->text))
            return old->text;

    struct decoded *new = message_memory(block_size);
    if (!new)
        return NULL;
    *new = (struct decoded){message->decoded, block_size};
    message->decoded = new;
    char *out = new->text;
    while (value.at < value.end)
        *out++ = take_byte(&value);
    *out = 0;
    return new->text;
}

void form_free_decoded(struct decoded *list)
{
    for (struct decoded *next; list; list = next) {
        next = list->next;
        message_free_memory(list, list->block_size);
    }
}

static const char *look_up(const sure_msg *message, struct span text, const char *name)
{
    while (name && *name && text.at < text.end) {
        struct span field = take_until(&text, '&');
        if (spells(take_until(&field, '='), name))
            return decode((sure_msg *)message, field);
    }
    return NULL;
}

const char *sure_form(const sure_msg *message, const char *name)
{
    if (!message)
        return NULL;
    return look_up(message, (struct span){message->data, message->data + message->size}, name);
}

const char *sure_query(const sure_msg *message, const char *name)
{
    const char *newest = message_field(message, HEAD_QUERY);
    const char *value = newest ? look_up(message, span_of(newest), name) : NULL;
    const char *received = value ? NULL : message_received_field(message, HEAD_QUERY);
    return received && received != newest ? look_up(message, span_of(received), name) : value;
}

static char *encode(char *out, const char *text)
{
    for (unsigned char byte; (byte = *text); text++) {
        if (byte < 0x80 && (isalnum(byte) || strchr("-._~", byte))) {
            *out++ = (char)byte;
        } else {
            *out++ = '%';
            *out++ = "0123456789ABCDEF"[byte >> 4];
            *out++ = "0123456789ABCDEF"[byte & 15];
        }
    }
    return out;
}

int sure_set_query(sure_msg *message, const char *name, const char *value)
{
    if (!message || !name || !*name || !value)
        return -EINVAL;
    size_t added = strlen(name) + strlen(value);
    if (added > SURE_MAX_HEAD)
        return -EMSGSIZE;
    /* The query that a message came with does not go out with it. */
    const char *query = message_field(message, HEAD_QUERY);
    struct span old = span_of(query == message_received_field(message, HEAD_QUERY) ? "" : query);

    size_t room = (old.end - old.at) + 3 * added + sizeof "&=";
    char *text = message_memory(room), *out = text;
    if (!text)
        return -ENOMEM;
    while (old.at < old.end) {
        struct span field = take_until(&old, '&'), rest = field;
        if (spells(take_until(&rest, '='), name))
            continue;
        out = mempcpy(out, field.at, field.end - field.at);
        *out++ = '&';
    }
    out = encode(out, name);
    *out++ = '=';
    *encode(out, value) = 0;
    int error = message_set_field(message, HEAD_QUERY, text);
    message_free_memory(text, room);
    return error;
}
