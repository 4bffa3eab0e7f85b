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
/* The same, but it writes nothing yet. */
int http_output_hold(struct http_output **output, struct socket *socket,
                     const struct http_response *response);
/* Writes more. Returns a count or -errno. */
ssize_t http_output_write(struct http_output *output);
/* The same, for the work of a chore. */
ssize_t http_output_write_apart(struct http_output *output);
/* Follows either, with its result. Sets *output to NULL after the last byte. */
void http_output_note(struct http_output **output, ssize_t written);
void http_output_free(struct http_output *output);
