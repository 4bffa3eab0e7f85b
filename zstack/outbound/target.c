#include "outbound/target.h"

#include "http/percent.h"

#include <stdlib.h>
#include <string.h>

/* RFC 3986, 3.3 and 3.4, but for a path's ';', at which some servers cut a segment short. */
#define PLAIN_IN_PATH "/-._~!$&'()*+,=:@"
#define PLAIN_IN_QUERY PLAIN_IN_PATH ";?%[]"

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

char *outbound_target(const char *base, const char *path, const char *query)
{
    size_t to_encode = strlen(path) + (query ? strlen(query) : 0);
    char *target = malloc(strlen(base) + PERCENT_GROWTH * to_encode + sizeof "?");
    if (!target)
        return NULL;
    char *end = stpcpy(target, base);
    /* "/", the path of a plain call, is the url as it was written. */
    if (path[1])
        end = percent_encode(end - (end[-1] == '/'), path, strlen(path), PLAIN_IN_PATH);
    if (query)
        percent_encode(stpcpy(end, "?"), query, strlen(query), PLAIN_IN_QUERY);
    return target;
}
