#include "outbound/target.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* RFC 3986, 3.3 and 3.4, but for a path's ';', at which some servers cut a segment short. */
#define PLAIN_IN_PATH "/-._~!$&'()*+,=:@"
#define PLAIN_IN_QUERY PLAIN_IN_PATH ";?%[]"
#define ESCAPE_SIZE 3

/* Upper case only: a server that took "head" for HEAD would frame its reply otherwise than we. */
bool outbound_method_is_valid(const char *method)
{
    return *method && !method[strspn(method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-_")] &&
           strcmp(method, "CONNECT") != 0;
}

/* To some servers "//" starts a host, '\' is '/', and ';' ends a segment. */
bool outbound_path_is_valid(const char *path)
{
    if (path[0] != '/' || path[1] == '/' || path[1] == '\\')
        return false;
    for (const char *dots = path; (dots = strstr(dots, "..")); dots++)
        if (strchr("/\\", dots[-1]) && (!dots[2] || strchr("/\\;", dots[2])))
            return false;
    return true;
}

static char *encode(char *out, const char *text, const char *plain)
{
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (isalnum(*c) || strchr(plain, *c))
            *out++ = (char)*c;
        else
            out += snprintf(out, ESCAPE_SIZE + 1, "%%%02X", *c);
    }
    *out = 0;
    return out;
}

char *outbound_target(const char *base, const char *path, const char *query)
{
    size_t to_encode = strlen(path) + (query ? strlen(query) : 0);
    char *target = malloc(strlen(base) + ESCAPE_SIZE * to_encode + sizeof "?");
    if (!target)
        return NULL;
    char *end = stpcpy(target, base);
    /* "/", the path of a plain call, is the url as it was written. */
    if (path[1])
        end = encode(end - (end[-1] == '/'), path, PLAIN_IN_PATH);
    if (query)
        encode(stpcpy(end, "?"), query, PLAIN_IN_QUERY);
    return target;
}
