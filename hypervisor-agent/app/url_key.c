#include "app/url_key.h"

#include "abi/bounds.h"
#include "app/text.h"
#include "host/host.h"

#include <ctype.h>
#include <curl/curl.h>
#include <string.h>

static bool has_part(CURLU *url, CURLUPart which)
{
    char *part = NULL;
    bool has = !curl_url_get(url, which, &part, 0);
    curl_free(part);
    return has;
}

static const char *url_problem(const char *text, CURLU *url)
{
    if (strncasecmp(text, "http://", strlen("http://")) != 0 &&
        strncasecmp(text, "https://", strlen("https://")) != 0)
        return "must start with https:// or http://";
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        if (!isgraph(*c) || *c == '\\')
            return "holds a space, a backslash or what is not ASCII; use % escapes in the path, "
                   "and the xn-- form of the host";
    if (strpbrk(text, "?#"))
        return "has a query or a fragment; remove it, and let the caller use sure_set_query";
    if (curl_url_set(url, CURLUPART_URL, text, 0) || has_part(url, CURLUPART_ZONEID))
        return "is malformed; write it like https://rates.example:8443/v1";
    if (has_part(url, CURLUPART_USER) || has_part(url, CURLUPART_PASSWORD))
        return "holds credentials; remove them, and let the caller set an Authorization header";
    return NULL;
}

/* No message quotes the url, which may hold a password. */
bool url_key_read(struct reader *reader, yaml_node_t *value)
{
    CURLU *url = curl_url();
    char *normal = NULL;
    const char *problem = url_problem(document_text(value), url);
    if (!problem &&
        (curl_url_get(url, CURLUPART_URL, &normal, 0) || strlen(normal) > SURE_MAX_ROUTE))
        problem = "is too long; shorten it";
    reader->function->kind = SERVICE_URL;
    if (!problem)
        reader->function->address = host_format("%s", normal);
    curl_free(normal);
    curl_url_cleanup(url);
    return !problem || document_fail(&reader->document, value, "the url %s", problem);
}

bool url_key_read_cloudevents(struct reader *reader, yaml_node_t *value)
{
    const char *text = document_text(value);
    reader->function->sends_structured = !strcmp(text, "structured");
    return reader->function->sends_structured || !strcmp(text, "binary") ||
           document_fail(&reader->document, value,
                         "'cloudevents' is " TEXT_QUOTED "; write binary or structured", text);
}

static bool applies(const char *key)
{
    static const char *const keys[] = {"url",         "accepts",  "timeout",    "max_body",
                                       "concurrency", "rate",     "burst",      "access_log",
                                       "topics",      "schedule", "cloudevents"};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        if (!strcmp(key, keys[i]))
            return true;
    return false;
}

bool url_key_check_others(struct reader *reader, yaml_node_t *function)
{
    for (size_t i = 0; i < document_count(function); i++) {
        const yaml_node_t *key = document_key(&reader->document, function, i);
        bool is_outside = reader->function->kind == SERVICE_URL;
        if (!is_outside && !strcmp(document_text(key), "cloudevents"))
            return document_fail(
                &reader->document, key,
                "'cloudevents' applies only to a function with a 'url'; remove it");
        if (is_outside && !applies(document_text(key)))
            return document_fail(&reader->document, key,
                                 "'%s' does not apply to an outside service; remove it or 'url'",
                                 document_text(key));
    }
    return true;
}
