/* Takes a call apart. What steers anything is copied first: its sender may still be writing. */
#include "store/database.h"

#include <errno.h>
#include <string.h>

int call_read_header(struct store_request *request)
{
    struct store_header *header = &request->header;
    if (request->call_size < sizeof *header)
        return -EINVAL;
    memcpy(header, request->call, sizeof *header);
    size_t rest = request->call_size - sizeof *header;
    size_t named = (size_t)header->key_size + header->operand_size;
    bool is_list = header->operation == STORE_LIST;
    if (header->operation > STORE_DELETE || header->condition > STORE_IF_EQUAL || named > rest ||
        (!header->key_size && !is_list))
        return -EINVAL;
    if (header->key_size > STORE_MAX_KEY || (is_list && header->operand_size > STORE_MAX_KEY))
        return -ENAMETOOLONG;
    if (header->operand_size > STORE_MAX_VALUE || rest - named > STORE_MAX_VALUE)
        return -EMSGSIZE;
    request->hash = cache_hash(call_key(request), header->key_size);
    return 0;
}

int call_decode(const struct store_request *request, struct call *call)
{
    uint64_t deadline = request->deadline;
    if (deadline && deadline <= store_clock(CLOCK_MONOTONIC))
        return -ETIMEDOUT;
    const char *key = call_key(request);
    call->key_size = request->header.key_size;
    call->operand = key + call->key_size;
    call->operand_size = (int)request->header.operand_size;
    call->value = call->operand + call->operand_size;
    call->value_size = (int)(request->call + request->call_size - call->value);
    memcpy(call->key, key, call->key_size);
    call->key[call->key_size] = 0;
    /* The cache was told of the key as it was when it was submitted. */
    bool has_changed = cache_hash(call->key, call->key_size) != request->hash;
    return has_changed || memchr(call->key, 0, call->key_size) ? -EINVAL : 0;
}
