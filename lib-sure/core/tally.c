#include "core/tally.h"

#include "abi/head.h"

enum sure_ending tally_ending(int status)
{
    if (status >= 200 && status <= 599)
        return SURE_ENDING_2XX + (status - 200) / 100;
    switch (status) {
    case -EACCES:
    case -ENOENT:
    case -ELOOP:
        return SURE_ENDING_DENIED;
    case -EPERM:
        return SURE_ENDING_FILTERED;
    case -EMSGSIZE:
        return SURE_ENDING_TOO_LARGE;
    case -EAGAIN:
        return SURE_ENDING_RATE_LIMITED;
    case -ECONNRESET:
        return SURE_ENDING_CRASHED;
    case -EBUSY:
        return SURE_ENDING_OVERLOADED;
    case -ETIMEDOUT:
        return SURE_ENDING_TIMEOUT;
    case -ECANCELED:
        return SURE_ENDING_ABANDONED;
    default:
        return SURE_ENDING_FAILED;
    }
}

void tally_call(struct sure_tally *tally, int status, uint64_t duration)
{
    size_t bucket = 0;
    while (bucket < SURE_BUCKETS - 1 && duration > tally_bounds[bucket])
        bucket++;
    tally_add(&tally->counts[SURE_TALLY_ENDINGS + tally_ending(status)], 1);
    tally_add(&tally->counts[SURE_TALLY_TIME], duration);
    tally_add(&tally->counts[SURE_TALLY_BUCKETS + bucket], 1);
}

void tally_loss(struct sure_tally *tally, uint32_t uses)
{
    tally_add(&tally->counts[SURE_TALLY_LOST_LINES], !!(uses & SURE_ENTRY_LINE));
    tally_add(&tally->counts[SURE_TALLY_LOST_SPANS], !!(uses & SURE_ENTRY_SPAN));
}

/* A runtime has no memchr or strcmp, so it cannot use head_next. */
static size_t length_within(const char *text, size_t most)
{
    size_t length = 0;
    while (length < most && text[length])
        length++;
    return length;
}

static bool is_named(const char *name, size_t length, const char *wanted)
{
    size_t i = 0;
    while (i < length && wanted[i] && name[i] == wanted[i])
        i++;
    return i == length && !wanted[i];
}

static void copy_field(char *text, size_t room, const struct sure_message *request,
                       const char *wanted)
{
    for (size_t at = 0, size = request->head_size; at < size;) {
        const char *name = request->head + at;
        size_t name_length = length_within(name, size - at);
        if ((at += name_length + 1) >= size)
            return;
        size_t length = length_within(request->head + at, size - at);
        if (is_named(name, name_length, wanted)) {
            memcpy(text, request->head + at, sure_min(length, room));
            return;
        }
        at += length + 1;
    }
}

void entry_describe(struct sure_entry *entry, const struct sure_message *request)
{
    *entry = (struct sure_entry){.request_size = request->body_size};
    copy_field(entry->method, sizeof entry->method, request, HEAD_METHOD);
    copy_field(entry->path, sizeof entry->path, request, HEAD_PATH);
    copy_field(entry->client, sizeof entry->client, request, HEAD_CLIENT);
    if (!request->trace_size)
        return;
    memcpy(entry->trace, request->trace->id, sizeof entry->trace);
    entry->span = request->trace->span;
    entry->parent = request->trace->parent;
}
