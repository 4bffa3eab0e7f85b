/*
 * A call to the store, as a function writes it and the store's engine reads it. Its body is a
 * store_header, the key, the operand, and then the value up to the end.
 */
#pragma once

#include <stdint.h>

#define STORE_TARGET ":store" /* no function can have this name */

#define STORE_MAX_KEY 1024
#define STORE_MAX_VALUE (1024UL * 1024)
#define STORE_MAX_PAGE (32UL * 1024) /* of listed keys */
#define STORE_MAX_CALL (sizeof(struct store_header) + STORE_MAX_KEY + 2 * STORE_MAX_VALUE)

/* A reply's status is 200, or this plus an errno. A missing key is no failure of the call. */
#define STORE_STATUS_ERRNO 400

enum store_operation {
    STORE_GET,
    STORE_LIST, /* the key is the prefix, and the operand the key to go on after */
    STORE_PUT,
    STORE_DELETE,
};

enum store_condition {
    STORE_ALWAYS,
    STORE_IF_ABSENT,
    STORE_IF_EQUAL, /* to the operand */
};

struct store_header {
    uint8_t operation, condition;
    uint16_t key_size;
    uint32_t operand_size;
    uint32_t ttl_seconds;
};
