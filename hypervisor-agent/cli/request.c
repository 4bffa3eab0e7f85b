#include "cli/request.h"

#include "app/text.h"
#include "cli/state.h"
#include "host/host.h"
#include "node/node.h"

#include <curl/curl.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct transfer {
    CURL *curl;
    char cause[512]; /* the body of one of the platform's own errors */
};

static bool is_platform_error(CURL *curl)
{
    struct curl_header *header;
    return curl_easy_header(curl, "Sure-Error", 0, CURLH_HEADER, -1, &header) == CURLHE_OK;
}

static size_t receive(char *data, size_t one, size_t size, void *context)
{
    struct transfer *transfer = context;
    if (!is_platform_error(transfer->curl))
        return fwrite(data, one, size, stdout);
    size_t used = strlen(transfer->cause);
    snprintf(transfer->cause + used, sizeof transfer->cause - used, "%.*s", (int)size, data);
    return size;
}

/* Frees `line`. */
static struct curl_slist *add_header(struct curl_slist *list, char *line)
{
    list = curl_slist_append(list, line);
    if (!list)
        errx(1, "out of memory");
    free(line);
    return list;
}

static struct curl_slist *list_headers(const struct request *request)
{
    struct curl_slist *list =
        add_header(NULL, host_format("Host: %s.%s", request->function, request->app));
    for (size_t i = 0; i < request->headers.count; i++) {
        /* To libcurl, "NAME:" removes one of its own headers and "NAME;" is an empty one. */
        char *line = host_format("%s", request->headers.items[i]), *colon = strchr(line, ':');
        if (!colon[1 + strspn(colon + 1, " ")])
            memcpy(colon, ";", sizeof ";");
        list = add_header(list, line);
    }
    return add_header(list, host_format("Content-Type:")); /* or it calls any body a form */
}

static bool set_path(CURLU *url, const char *path)
{
    char *text = host_format("http://localhost%s", path);
    CURLUcode error = curl_url_set(url, CURLUPART_URL, text,
                                   CURLU_URLENCODE | CURLU_ALLOW_SPACE | CURLU_PATH_AS_IS);
    free(text);
    return !error ||
           text_complain("cannot use the path " TEXT_QUOTED ": %s; write odd bytes as %%XX", path,
                         curl_url_strerror(error));
}

static void set_method_and_body(CURL *curl, const struct request *request)
{
    if (request->body) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body_size);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->body);
    }
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
    if (request->method && !strcmp(request->method, "HEAD"))
        curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
}

static bool judge(struct transfer *transfer, CURLcode result, const struct request *request)
{
    long status = 0, error = 0;
    curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(transfer->curl, CURLINFO_OS_ERRNO, &error);
    if (result == CURLE_COULDNT_CONNECT)
        return state_fail_to_connect(error);
    if (fflush(stdout) || ferror(stdout))
        return false; /* main reports it */
    if (is_platform_error(transfer->curl) && status == 404)
        return text_complain("the node has no function %s/%s; check both names against the "
                             "sure.yaml that was deployed",
                             request->app, request->function);
    if (is_platform_error(transfer->curl)) {
        const char *cause = transfer->cause;
        return text_complain("%s/%s failed with status %ld%s%.*s", request->app, request->function,
                             status, *cause ? ": " : "", (int)strcspn(cause, "\r\n"), cause);
    }
    if (result)
        return text_complain("%s/%s gave no whole answer: %s; see the node's log", request->app,
                             request->function, curl_easy_strerror(result));
    return status < 400 ||
           text_complain("%s/%s answered with status %ld", request->app, request->function, status);
}

bool request_send(const struct request *request)
{
    int state = state_open();
    if (state < 0)
        return false;
    struct sockaddr_un address = host_socket_address(state, NODE_INVOKE_SOCKET);
    CURL *curl = curl_easy_init();
    CURLU *url = curl_url();
    if (!curl || !url)
        errx(1, "out of memory");
    struct transfer transfer = {.curl = curl};
    struct curl_slist *headers = list_headers(request);

    curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, address.sun_path);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_CURLU, url);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
    set_method_and_body(curl, request);
    bool ok = set_path(url, request->path) && judge(&transfer, curl_easy_perform(curl), request);

    curl_easy_cleanup(curl);
    curl_url_cleanup(url);
    curl_slist_free_all(headers);
    close(state);
    return ok;
}
