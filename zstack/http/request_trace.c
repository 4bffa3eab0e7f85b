#include "http/request_trace.h"

#include "abi/head.h"

#include <strings.h>

#define LOWER_AND_DIGITS "abcdefghijklmnopqrstuvwxyz0123456789"
#define MAX_MEMBERS 32
#define MAX_KEY 256
#define MAX_VALUE 256
#define LONG_MEMBER 128 /* these go first when the state is too long */

struct members {
    struct member {
        const char *text;
        size_t size;
    } items[MAX_MEMBERS];
    size_t count;
    bool is_invalid;
};

/* Reads `size` bytes of lower-case hexadecimal, and moves past them. */
static bool read_hex(const char **text, void *bytes, size_t size)
{
    static const char digits[] = "0123456789abcdef";
    if (strspn(*text, digits) != 2 * size)
        return false;
    for (uint8_t *byte = bytes; size--; *text += 2)
        *byte++ =
            (strchr(digits, (*text)[0]) - digits) << 4 | (strchr(digits, (*text)[1]) - digits);
    return true;
}

/* A later version may have more fields. */
static bool read_parent(const char *text, struct sure_trace *trace)
{
    static const uint8_t zeros[sizeof trace->id];
    uint8_t version;
    return read_hex(&text, &version, 1) && version != 0xff && *text++ == '-' &&
           read_hex(&text, trace->id, sizeof trace->id) && *text++ == '-' &&
           read_hex(&text, &trace->span, sizeof trace->span) && *text++ == '-' &&
           read_hex(&text, &trace->flags, 1) && (!*text || (version && *text == '-')) &&
           trace->span && memcmp(trace->id, zeros, sizeof zeros) != 0;
}

static bool is_member(struct member member)
{
    size_t key = strspn(member.text, LOWER_AND_DIGITS "_-*/@");
    if (!strspn(member.text, LOWER_AND_DIGITS) || key > MAX_KEY || member.text[key] != '=' ||
        member.size == key + 1 || member.size - key - 1 > MAX_VALUE)
        return false;
    for (size_t i = key + 1; i < member.size; i++)
        if (member.text[i] < ' ' || member.text[i] > '~' || member.text[i] == '=')
            return false;
    return true;
}

static void add_members(struct members *members, const char *list)
{
    while (!members->is_invalid && *(list += strspn(list, ", \t"))) {
        struct member member = {list, strcspn(list, ",")};
        list += member.size;
        while (member.text[member.size - 1] == ' ' || member.text[member.size - 1] == '\t')
            member.size--;
        members->is_invalid = members->count == MAX_MEMBERS || !is_member(member);
        if (!members->is_invalid)
            members->items[members->count++] = member;
    }
}

/* Drops whole members of at least that size, from the end, until the rest fit. */
static void shorten(struct members *members, size_t least)
{
    size_t size = 0; /* with a comma after each */
    for (size_t i = 0; i < members->count; i++)
        size += members->items[i].size ? members->items[i].size + 1 : 0;
    for (size_t i = members->count; i-- && size > TRACE_MAX_STATE + 1;) {
        if (members->items[i].size >= least) {
            size -= members->items[i].size + 1;
            members->items[i].size = 0;
        }
    }
}

static size_t write_state(char *state, struct members *members)
{
    char *out = state;
    shorten(members, LONG_MEMBER + 1);
    shorten(members, 1);
    for (size_t i = 0; i < members->count && !members->is_invalid; i++) {
        if (members->items[i].size && out > state)
            *out++ = ',';
        out = mempcpy(out, members->items[i].text, members->items[i].size);
    }
    *out = 0;
    return out - state;
}

static bool is_trace_header(const struct request_head *head, const char *name)
{
    (void)head;
    return !strcasecmp(name, TRACE_PARENT_HEADER) || !strcasecmp(name, TRACE_STATE_HEADER);
}

size_t request_trace_take(struct request_head *head, struct sure_trace *trace)
{
    if (!head->has_trace_header)
        return 0;
    const char *cursor = head->bytes, *parent = NULL;
    size_t parents = 0, size = 0;
    struct members members = {0};
    for (struct head_field field; head_next(&cursor, head->bytes + head->size, &field);) {
        if (!strcasecmp(field.name, TRACE_PARENT_HEADER)) {
            parent = field.value;
            parents++;
        } else if (!strcasecmp(field.name, TRACE_STATE_HEADER)) {
            add_members(&members, field.value);
        }
    }
    memset(trace, 0, TRACE_MIN_SIZE);
    if (parents == 1 && read_parent(parent, trace))
        size = TRACE_MIN_SIZE + write_state(trace->state, &members);
    trace->flags &= TRACE_SAMPLED;
    request_head_drop(head, is_trace_header);
    return size;
}
