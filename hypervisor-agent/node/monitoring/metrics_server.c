/* A scrape costs the agent's loop one survey. All else happens on libmicrohttpd's thread. */
#include "node/monitoring/survey.h"

#include "app/text.h"

#include <microhttpd.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>

#define MAX_CONNECTIONS 32U
#define IDLE_SECONDS 30U
/* Scrapes that come without a pause get no more than one part in this many of the loop's time. */
#define LOOP_SHARE 20

static ev_async survey_wanted;
static sem_t survey_taken;
static struct survey survey;
static uint64_t not_before;

static void on_survey_wanted(struct ev_loop *loop, ev_async *watcher, int events)
{
    (void)loop, (void)watcher, (void)events;
    uint64_t start = node_clock(), busy = host_clock(CLOCK_THREAD_CPUTIME_ID);
    survey = survey_take();
    not_before = start + LOOP_SHARE * (host_clock(CLOCK_THREAD_CPUTIME_ID) - busy);
    sem_post(&survey_taken);
}

static struct MHD_Response *scrape(struct ev_loop *loop)
{
    struct timespec turn = {(time_t)(not_before / SURE_SECOND), (long)(not_before % SURE_SECOND)};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &turn, NULL);
    ev_async_send(loop, &survey_wanted);
    while (sem_wait(&survey_taken) < 0)
        continue;
    survey_weigh(&survey);

    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (out)
        metrics_write(out, &survey);
    survey_free(&survey);
    struct MHD_Response *response =
        out && !fclose(out) ? MHD_create_response_from_buffer(size, text, MHD_RESPMEM_MUST_FREE)
                            : NULL;
    if (!response)
        free(text);
    return response;
}

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status,
                               struct MHD_Response *response)
{
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
    MHD_add_response_header(response, "Allow", "GET, HEAD");
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result on_request(void *loop, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *body,
                                  size_t *body_size, /* NOLINT(readability-non-const-parameter) */
                                  void **state)
{
    (void)version, (void)body, (void)body_size, (void)state;
    static char advice[] = "This address serves only GET /metrics.\n";
    bool is_found = !strcmp(path, "/metrics");
    if (is_found && (!strcmp(method, "GET") || !strcmp(method, "HEAD")))
        return respond(connection, MHD_HTTP_OK, scrape(loop));
    return respond(connection, is_found ? MHD_HTTP_METHOD_NOT_ALLOWED : MHD_HTTP_NOT_FOUND,
                   MHD_create_response_from_buffer(strlen(advice), advice, MHD_RESPMEM_PERSISTENT));
}

bool metrics_serve(int listener)
{
    sem_init(&survey_taken, 0, 0);
    ev_async_init(&survey_wanted, on_survey_wanted);
    ev_async_start(EV_DEFAULT, &survey_wanted);

    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    struct MHD_Daemon *server =
        MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD, 0, NULL, NULL, on_request, EV_DEFAULT, //
                         MHD_OPTION_LISTEN_SOCKET, listener,                                  //
                         MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,                        //
                         MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return server || text_complain("cannot start the server for --metrics: %s", strerror(errno));
}
