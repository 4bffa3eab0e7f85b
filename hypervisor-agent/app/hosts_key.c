#include "app/hosts_key.h"

#include "abi/bounds.h"
#include "app/text.h"
#include "host/host.h"

#include <ctype.h>
#include <string.h>

static const char *host_problem(const char *host)
{
    if (strpbrk(host, ":/"))
        return "has a scheme, a port or a path; write only the name";
    if (strchr(host, '*'))
        return "is a pattern; list each name";
    if (!text_made_of(host, TEXT_LOWER TEXT_DIGITS "-_."))
        return "is not a host name; use letters, digits, '-' and '.', and the xn-- form of others";
    if (host[0] == '.' || strstr(host, "..") || host[strlen(host) - 1] == '.')
        return "has an empty label; remove a '.'";
    if (strlen(host) > SURE_MAX_HOST)
        return "is too long; shorten it";
    const char *last = strrchr(host, '.');
    return last && !strcmp(last, ".localhost")
               ? "is not needed or not yours: each app answers at APP.localhost; remove it"
               : NULL;
}

/* As the gateway compares it. */
static char *normal_form(const char *text)
{
    size_t length = strlen(text);
    char *host = host_format("%.*s", (int)(length - (text[length - 1] == '.')), text);
    for (char *c = host; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return host;
}

bool hosts_key_read(struct reader *reader, yaml_node_t *list)
{
    struct app *app = reader->app;
    if (document_count(list) > SURE_MAX_HOSTS)
        return document_fail(&reader->document, list, "'hosts' is too long; list at most %d",
                             SURE_MAX_HOSTS);
    app->hosts = host_calloc(document_count(list), sizeof *app->hosts);
    for (size_t i = 0; i < document_count(list); i++) {
        const yaml_node_t *item = document_item(&reader->document, list, i);
        app->hosts[app->host_count++] = normal_form(document_text(item));
        const char *problem = host_problem(app->hosts[i]);
        if (problem)
            return document_fail(&reader->document, item, "the host " TEXT_QUOTED " %s",
                                 document_text(item), problem);
    }
    return true;
}
