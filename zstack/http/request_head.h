/* Builds the head that a function gets (abi/head.h) from the pieces that the parser finds. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "abi/bounds.h"
#include "http/failure.h"

struct request_head {
    size_t size;
    size_t name_at, value_at; /* of the field being built */
    const char *path;
    const char *host; /* the URL's, else the header's, else NULL */
    bool has_host_header, has_trace_header, expects_continue, expects_other;
    enum { CODING_NONE, CODING_CHUNKED, CODING_OTHER } coding;
    size_t options_size;
    char options[128]; /* header names that Connection lists, each with a NUL */
    char bytes[SURE_MAX_HEAD];
};

void request_head_start(struct request_head *head, const char *method);
/* More of the target, or of a header's name or value. False if the head is full. */
bool request_head_append(struct request_head *head, const char *text, size_t size);
enum http_failure request_head_end_target(struct request_head *head);
enum http_failure request_head_end_name(struct request_head *head);
enum http_failure request_head_end_value(struct request_head *head);
/* Drops the headers that Connection listed. This moves fields, so `host` is no longer valid. */
void request_head_finish(struct request_head *head);
/* Drops the fields whose names it is true for, and moves the rest likewise. */
void request_head_drop(struct request_head *head,
                       bool (*is_dropped)(const struct request_head *, const char *name));
/* Adds nothing for NULL or "". False if the head is full. */
bool request_head_add_client(struct request_head *head, const char *address);
/* False if the head is full. */
bool request_head_mark_tls(struct request_head *head);
