#include "node/cluster/etcd.h"

#include "host/host.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

#define CONNECT_MS 1000L
#define CALL_MS 3000L

struct transfer {
    FILE *stream;
    char *text;
    size_t size;
    bool (*hear)(const json_t *); /* of a stream, which has a message on each line */
};

int64_t etcd_number(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? strtoll(text, NULL, 10) : 0;
}

static bool end_line(struct transfer *transfer)
{
    fflush(transfer->stream);
    json_t *message = json_loadb(transfer->text, transfer->size, 0, NULL);
    const json_t *result = json_object_get(message, "result");
    bool goes_on = result && transfer->hear(result);
    json_decref(message);
    rewind(transfer->stream);
    return goes_on;
}

static size_t receive(char *data, size_t one, size_t size, void *context)
{
    (void)one;
    struct transfer *transfer = context;
    for (size_t i = 0; i < size; i++)
        if (fputc_unlocked(data[i], transfer->stream) == EOF ||
            (data[i] == '\n' && transfer->hear && !end_line(transfer)))
            return 0;
    return size;
}

static int tick(void *context, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
    (void)a, (void)b, (void)c, (void)d;
    const struct transfer *transfer = context;
    return transfer->hear && !transfer->hear(NULL);
}

static size_t url_count(const struct etcd *etcd)
{
    size_t count = 1;
    for (const char *c = etcd->options->etcd; *c; c++)
        count += *c == ',';
    return count;
}

static char *url_of(const struct etcd *etcd, const char *method)
{
    const char *url = etcd->options->etcd;
    for (size_t skip = etcd->turn % url_count(etcd); skip; skip--)
        url = strchr(url, ',') + 1;
    size_t length = strcspn(url, ",");
    return host_format("%.*s/v3/%s", (int)(length - (length && url[length - 1] == '/')), url,
                       method);
}

static void set_up(struct etcd *etcd)
{
    if (!(etcd->curl = curl_easy_init()))
        errx(1, "out of memory");
    curl_easy_setopt(etcd->curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(etcd->curl, CURLOPT_PROXY, "");
    curl_easy_setopt(etcd->curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(etcd->curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(etcd->curl, CURLOPT_CONNECTTIMEOUT_MS, CONNECT_MS);
    curl_easy_setopt(etcd->curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(etcd->curl, CURLOPT_XFERINFOFUNCTION, tick);
    curl_easy_setopt(etcd->curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(etcd->curl, CURLOPT_SSLCERT, etcd->options->etcd_certificate);
    curl_easy_setopt(etcd->curl, CURLOPT_SSLKEY, etcd->options->etcd_key);
    if (etcd->options->etcd_ca) {
        curl_easy_setopt(etcd->curl, CURLOPT_CAINFO, etcd->options->etcd_ca);
        curl_easy_setopt(etcd->curl, CURLOPT_CAPATH, NULL);
    }
}

static json_t *judge(struct etcd *etcd, const char *url, CURLcode code,
                     const struct transfer *transfer)
{
    long status = 0;
    curl_easy_getinfo(etcd->curl, CURLINFO_RESPONSE_CODE, &status);
    json_t *reply = code ? NULL : json_loadb(transfer->text, transfer->size, 0, NULL);
    if (status == 200 && reply && !json_object_get(reply, "error"))
        return reply;
    const char *message = json_string_value(json_object_get(reply, "message"));
    etcd->was_refused = code ? code == CURLE_PEER_FAILED_VERIFICATION ||
                                   code == CURLE_SSL_CERTPROBLEM || code == CURLE_SSL_CACERT_BADFILE
                             : status / 100 == 4;
    snprintf(etcd->fault, sizeof etcd->fault, "%.200s: %.200s", url,
             code             ? curl_easy_strerror(code)
             : message        ? message
             : transfer->size ? transfer->text
                              : "no answer");
    json_decref(reply);
    return NULL;
}

static json_t *post(struct etcd *etcd, const char *method, const json_t *request,
                    bool (*hear)(const json_t *))
{
    if (!etcd->curl)
        set_up(etcd);
    struct transfer transfer = {.hear = hear};
    char *url = url_of(etcd, method), *body = json_dumps(request, JSON_COMPACT);
    char *authorization = host_format("Authorization: %s", etcd->token ? etcd->token : "");
    struct curl_slist *headers =
        curl_slist_append(curl_slist_append(NULL, "Expect:"), authorization);
    if (!body || !(transfer.stream = open_memstream(&transfer.text, &transfer.size)))
        errx(1, "out of memory");
    curl_easy_setopt(etcd->curl, CURLOPT_URL, url);
    curl_easy_setopt(etcd->curl, CURLOPT_POSTFIELDS, body);
    curl_easy_setopt(etcd->curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(etcd->curl, CURLOPT_TIMEOUT_MS, hear ? 0 : CALL_MS);
    curl_easy_setopt(etcd->curl, CURLOPT_WRITEDATA, &transfer);
    curl_easy_setopt(etcd->curl, CURLOPT_XFERINFODATA, &transfer);
    CURLcode code = curl_easy_perform(etcd->curl);
    fclose(transfer.stream);
    json_t *reply = judge(etcd, url, code, &transfer);
    curl_slist_free_all(headers);
    free(authorization);
    free(transfer.text);
    free(body);
    free(url);
    return reply;
}

static bool log_in(struct etcd *etcd)
{
    if (!etcd->options->etcd_user || etcd->token)
        return true;
    json_t *request =
        json_pack("{ss ss}", "name", etcd->options->etcd_user, "password", etcd->password);
    json_t *reply = request ? post(etcd, "auth/authenticate", request, NULL) : NULL;
    const char *token = json_string_value(json_object_get(reply, "token"));
    etcd->token = token ? host_format("%s", token) : NULL;
    json_decref(reply);
    json_decref(request);
    return etcd->token;
}

static void start_afresh(struct etcd *etcd)
{
    free(etcd->token);
    etcd->token = NULL;
    etcd->turn += !etcd->was_refused;
}

json_t *etcd_call(struct etcd *etcd, const char *method, json_t *request)
{
    json_t *reply = NULL;
    /* Each URL once, and once more if a token may have run out. */
    for (size_t tries = url_count(etcd) + (etcd->token != NULL); tries && !reply; tries--)
        if (!log_in(etcd) || !(reply = post(etcd, method, request, NULL)))
            start_afresh(etcd);
    json_decref(request);
    return reply;
}

void etcd_stream(struct etcd *etcd, const char *method, json_t *request,
                 bool (*hear)(const json_t *))
{
    if (log_in(etcd))
        json_decref(post(etcd, method, request, hear));
    json_decref(request);
}
