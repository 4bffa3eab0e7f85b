/* etcd's JSON gateway, by libcurl. All of it blocks, and each thread has a client of its own. */
#pragma once

#include "node/node.h"

#include <curl/curl.h>
#include <jansson.h>

struct etcd {
    const struct node_cluster *options;
    const char *password;
    CURL *curl;
    size_t turn; /* which of the URLs */
    char *token;
    bool
        was_refused; /* the last failure was etcd's answer, or its certificate's, and not silence */
    char fault[CURL_ERROR_SIZE + 256];
};

/* `method` is like "kv/put". Takes the request over. NULL sets `fault`. */
json_t *etcd_call(struct etcd *etcd, const char *method, json_t *request);

/* Passes on each message of a stream, and NULL about once a second, until `hear` returns false. */
void etcd_stream(struct etcd *etcd, const char *method, json_t *request,
                 bool (*hear)(const json_t *));

/* Its 64-bit numbers are strings, and 0 is left out. */
int64_t etcd_number(const json_t *object, const char *key);
