/* One HTTP request to a function, through the node's invoke socket. */
#pragma once

#include "cli/command.h"

struct request {
    const char *app, *function;
    const char *path;     /* starts with '/' or '?'; may hold spaces and UTF-8 */
    const char *method;   /* NULL: POST with a body, else GET */
    struct words headers; /* each a valid "NAME: VALUE" */
    char *body;           /* NULL for none */
    size_t body_size;
};

/* Puts the function's reply on standard output. Below status 400 is success; else it says why. */
bool request_send(const struct request *request);
