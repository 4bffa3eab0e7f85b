/* Writes a response, and holds what the socket has no room for yet. */
#pragma once

#include "http/response.h"
#include "tcp/socket.h"

struct http_output;

/*
 * *output is NULL, and stays so if all of the response went out. Otherwise it holds the rest.
 * Either way the response's pages may have been taken over. Returns 0 or -errno.
 */
int http_output_send(struct http_output **output, struct socket *socket,
                     const struct http_response *response);
/* Writes more, and sets *output to NULL after the last byte. Returns a count or -errno. */
ssize_t http_output_resume(struct http_output **output, struct socket *socket);
void http_output_free(struct http_output *output);
