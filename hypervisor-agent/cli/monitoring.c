#include "cli/monitoring.h"

#include "app/text.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>

static bool part_is(CURLU *url, CURLUPart which, const char *wanted)
{
    char *part = NULL;
    bool is = !curl_url_get(url, which, &part, 0) && !strcmp(part, wanted);
    curl_free(part);
    return is;
}

/* The message does not quote it, since it may hold a password. */
static bool read_url(struct node_monitoring *monitoring, const char *text)
{
    CURLU *url = curl_url();
    bool ok = !curl_url_set(url, CURLUPART_URL, text, 0) &&
              (part_is(url, CURLUPART_SCHEME, "http") || part_is(url, CURLUPART_SCHEME, "https")) &&
              (!part_is(url, CURLUPART_PATH, "/") ||
               !curl_url_set(url, CURLUPART_PATH, "/v1/traces", 0)) &&
              !curl_url_get(url, CURLUPART_URL, &monitoring->otlp, 0);
    curl_url_cleanup(url);
    return ok ||
           text_complain(
               "--otlp needs an http:// or https:// URL; write it like http://127.0.0.1:4318");
}

bool monitoring_read_otlp(struct node_monitoring *monitoring, const char *url, const char *sample)
{
    if (!url)
        return !sample || text_complain("--otlp-sample has no use alone; add --otlp URL");
    char *end = NULL;
    monitoring->sample = sample ? strtod(sample, &end) : 1;
    if (sample && (!text_made_of(sample, TEXT_DIGITS ".") || *end || monitoring->sample > 1))
        return text_complain("--otlp-sample " TEXT_QUOTED
                             " is not a share; write a number from 0 to 1, like 0.05",
                             sample);
    return read_url(monitoring, url);
}
