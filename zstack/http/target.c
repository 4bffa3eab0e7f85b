#include "http/target.h"

#include "http/percent.h"

#include <ctype.h>
#include <string.h>

/* RFC 3986, 5.2.4. Each segment is taken with the '/' before it. */
static void remove_dot_segments(char *path)
{
    char *out = path;
    for (const char *in = path, *end; *in; in = end) {
        end = strchrnul(in + 1, '/');
        size_t size = end - in;
        bool here = size == 2 && in[1] == '.';
        bool up = size == 3 && in[1] == '.' && in[2] == '.';
        while (up && out > path && *--out != '/')
            continue;
        if (!here && !up)
            out = (char *)memmove(out, in, size) + size;
        else if (!*end)
            *out++ = '/';
    }
    *out = 0;
}

/* Moves the host of an absolute URL to the front of `text`. Returns what followed it, or NULL. */
static char *split_host(char *text)
{
    size_t scheme = !strncasecmp(text, "http://", 7)    ? 7
                    : !strncasecmp(text, "https://", 8) ? 8
                                                        : 0;
    char *host = text + scheme, *rest = strchrnul(host, '/');
    if (!scheme || rest == host)
        return NULL;
    memmove(text, host, rest - host);
    text[rest - host] = 0;
    return http_host_is_valid(text) ? rest : NULL;
}

bool http_target_parse(char *text, struct http_target *target)
{
    *target = (struct http_target){.path = "/"};
    for (char *c = text; *c; c++) {
        if ((unsigned char)*c <= ' ' || *c == '#')
            return false;
        if (*c == '?' && !target->query) {
            *c = 0;
            target->query = c + 1;
        }
    }
    char *path = text;
    if (*text != '/') {
        target->host = text;
        path = split_host(text);
    }
    if (!path || !percent_decode(path))
        return false;
    remove_dot_segments(path);
    if (*path)
        target->path = path;
    return true;
}

bool http_host_is_valid(const char *host)
{
    for (; *host; host++)
        if (!isalnum((unsigned char)*host) && !strchr(".:-_~[]%!$&'()*+,;=", *host))
            return false;
    return true;
}
