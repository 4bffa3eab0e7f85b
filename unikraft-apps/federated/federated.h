/* What the functions say to each other, and to clients. */
#pragma once

#include <stdlib.h>
#include <string.h>
#include <sure.h>

#define MAX_UPDATES 10000
#define NAME_SIZE 64
#define NAME_FORMAT "%63[A-Za-z0-9._-]" /* for sscanf */

/* From the top to the dispatcher, which replies when the round is over. */
struct plan {
    char name[NAME_SIZE];
    long updates, parameters, seconds;
};

/* On a connection to a leaf, each `order` gets a `verdict`. */
#define LEAF_PORT 1

struct order {
    enum { ADD_NEXT_MESSAGE, HAND_UP } action;
    long samples;
};

struct verdict {
    enum { DONE, NOT_FINITE, FAILED } outcome;
    long parameter; /* the first that is not finite */
};

static inline sure_msg *message_of(const void *data, size_t size)
{
    sure_msg *message = sure_alloc(size);
    if (message)
        memcpy(sure_data(message), data, size);
    return message;
}

/* False if the next message is missing or has another size. */
static inline int receive_into(sure_conn *connection, void *data, size_t size)
{
    sure_msg *message;
    int fits = !sure_receive(connection, &message) && sure_size(message) == size;
    if (fits)
        memcpy(data, sure_data(message), size);
    sure_free(message);
    return fits;
}

static inline sure_msg *with_status(int status, sure_msg *reply)
{
    sure_set_status(reply, status);
    return reply;
}

/* 0 unless the text is a number from 1 to `most`. */
static inline long count_in(const char *text, long most)
{
    char *end;
    long count = text ? strtol(text, &end, 10) : 0;
    return count > 0 && count <= most && !*end ? count : 0;
}
