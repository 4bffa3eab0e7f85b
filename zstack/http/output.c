#include "http/output.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { HEAD, BODY, TAIL, PARTS };

struct http_output {
    struct iovec unsent[PARTS];
    struct body pages;
    char copy[]; /* of the parts that would not last */
};

/* Moves `unsent` past what the socket takes. */
static ssize_t write_some(struct socket *socket, struct iovec unsent[PARTS])
{
    ssize_t written = socket_write(socket, unsent, PARTS);
    for (size_t left = MAX(written, 0); left; unsent++) {
        size_t step = MIN(left, unsent->iov_len);
        *unsent = (struct iovec){(char *)unsent->iov_base + step, unsent->iov_len - step};
        left -= step;
    }
    return written;
}

static size_t total(const struct iovec parts[PARTS])
{
    return parts[HEAD].iov_len + parts[BODY].iov_len + parts[TAIL].iov_len;
}

static struct http_output *keep(const struct iovec unsent[PARTS], struct body *pages)
{
    struct http_output *output =
        malloc(sizeof(*output) + (pages ? unsent[HEAD].iov_len : total(unsent)));
    if (!output)
        return NULL;
    *output = (struct http_output){.unsent = {unsent[HEAD], unsent[BODY], unsent[TAIL]}};
    output->unsent[HEAD].iov_base =
        memcpy(output->copy, unsent[HEAD].iov_base, unsent[HEAD].iov_len);
    if (pages) {
        output->pages = *pages;
        *pages = (struct body){0};
    } else if (unsent[BODY].iov_len) {
        output->unsent[BODY].iov_base = memcpy(output->copy + unsent[HEAD].iov_len,
                                               unsent[BODY].iov_base, unsent[BODY].iov_len);
    }
    return output;
}

int http_output_send(struct http_output **output, struct socket *socket,
                     const struct http_response *response)
{
    struct iovec unsent[PARTS] = {
        {(char *)response->head, response->head_size},
        {(char *)response->body, response->body_size},
        {(char *)response->tail, response->tail ? strlen(response->tail) : 0}};
    ssize_t written = write_some(socket, unsent);
    if (written < 0)
        return written;
    if (!total(unsent))
        return 0;
    *output = keep(unsent, response->pages);
    return *output ? 0 : -ENOMEM;
}

ssize_t http_output_resume(struct http_output **output, struct socket *socket)
{
    ssize_t written = write_some(socket, (*output)->unsent);
    if (!total((*output)->unsent)) {
        http_output_free(*output);
        *output = NULL;
    }
    return written;
}

void http_output_free(struct http_output *output)
{
    if (output)
        body_free(&output->pages);
    free(output);
}
