#include "node/monitoring/otlp.h"

#include "app/text.h"
#include "host/thread.h"

#include <curl/curl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define QUEUE_SIZE 4096
#define BATCH_SIZE 512
#define BATCH_DELAY (200 * SURE_MS)
#define POST_TIMEOUT_MS 10000L
#define TRIES 3
#define FIRST_PAUSE SURE_SECOND /* it doubles for each try */
#define LAST_CHANCE_SECONDS 1

static CURL *curl; /* NULL without a collector */
static pthread_t thread;
static _Atomic uint64_t exported, failed;

/* Held only to copy spans. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static struct otlp_span queue[QUEUE_SIZE];
static size_t first, queued;
static bool is_closing;

bool otlp_add(const struct otlp_span *span)
{
    if (!curl)
        return false;
    pthread_mutex_lock(&lock);
    bool has_room = queued < QUEUE_SIZE;
    if (has_room)
        queue[(first + queued++) % QUEUE_SIZE] = *span;
    if (queued == 1 || queued == BATCH_SIZE)
        pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
    return has_room;
}

/* With the lock. Ends early once the node ends, or that many spans are queued. */
static void wait_for(uint64_t duration, size_t enough)
{
    uint64_t end = node_clock() + duration;
    struct timespec until = {(time_t)(end / SURE_SECOND), (long)(end % SURE_SECOND)};
    while (!is_closing && queued < enough &&
           !pthread_cond_clockwait(&changed, &lock, CLOCK_MONOTONIC, &until))
        continue;
}

/* Returns 0 only once the node ends. */
static size_t take_batch(struct otlp_span *batch)
{
    pthread_mutex_lock(&lock);
    while (!queued && !is_closing)
        pthread_cond_wait(&changed, &lock);
    wait_for(BATCH_DELAY, BATCH_SIZE);
    size_t count = sure_min(queued, BATCH_SIZE);
    for (size_t i = 0; i < count; i++)
        batch[i] = queue[(first + i) % QUEUE_SIZE];
    queued -= count;
    first = queued ? (first + count) % QUEUE_SIZE : 0; /* so that few pages are ever touched */
    pthread_mutex_unlock(&lock);
    return count;
}

/* Not through text_complain, which may be diverted to a command's client. */
static void report(CURLcode result, long status)
{
    static bool was_failing;
    bool is_failing = status / 100 != 2;
    if (is_failing && !was_failing && result)
        fprintf(stderr, "sure: cannot export spans: %s; check --otlp\n",
                curl_easy_strerror(result));
    else if (is_failing && !was_failing)
        fprintf(stderr, "sure: cannot export spans: the collector answered %ld; check --otlp\n",
                status);
    else if (was_failing && !is_failing)
        fprintf(stderr, "sure: spans are being exported again\n");
    was_failing = is_failing;
}

/* OTLP says which failures are worth another try. */
static bool post(const char *body)
{
    for (int try = 0;; try++) {
        long status = 0;
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body);
        CURLcode result = curl_easy_perform(curl);
        if (!result)
            curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
        report(result, status);
        bool may_pass = result || status == 429 || (status >= 502 && status <= 504);
        if (!may_pass || try + 1 == TRIES)
            return status / 100 == 2;
        pthread_mutex_lock(&lock);
        wait_for(FIRST_PAUSE << try, SIZE_MAX);
        pthread_mutex_unlock(&lock);
    }
}

static void *export_batches(void *unused)
{
    static struct otlp_span batch[BATCH_SIZE];
    for (size_t count; (count = take_batch(batch));) {
        char *body = otlp_encode(batch, count);
        atomic_fetch_add(body && post(body) ? &exported : &failed, count);
        free(body);
    }
    return unused;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libcurl's type */
static size_t discard(char *data, size_t one, size_t size, void *unused)
{
    (void)data, (void)one, (void)unused;
    return size;
}

bool otlp_open(const char *url)
{
    if (!url)
        return true;
    struct curl_slist *headers = curl_slist_append(NULL, "Content-Type: application/json");
    CURL *easy = curl_easy_init();
    if (!easy || !headers || !curl_slist_append(headers, "Expect:") ||
        curl_easy_setopt(easy, CURLOPT_URL, url) ||
        curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers) ||
        curl_easy_setopt(easy, CURLOPT_PROXY, "") || curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L) ||
        curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, POST_TIMEOUT_MS) ||
        curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, discard))
        return text_complain("cannot set libcurl up for --otlp");

    curl = easy;
    int error = thread_start(&thread, export_batches, NULL);
    if (error)
        curl = NULL;
    return !error || text_complain("cannot start a thread for --otlp: %s", strerror(error));
}

void otlp_close(void)
{
    if (!curl)
        return;
    pthread_mutex_lock(&lock);
    is_closing = true;
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
    uint64_t end = host_clock(CLOCK_REALTIME) + LAST_CHANCE_SECONDS * SURE_SECOND;
    pthread_timedjoin_np(
        thread, NULL, &(struct timespec){(time_t)(end / SURE_SECOND), (long)(end % SURE_SECOND)});
}

struct otlp_counts otlp_counts(void)
{
    return (struct otlp_counts){exported, failed};
}
