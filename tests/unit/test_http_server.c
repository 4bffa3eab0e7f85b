/*
 * What an end-to-end test cannot arrange or see. The test plays the client, the data plane and the
 * clock. Its sockets are Unix ones, on which each step has taken effect when the call returns.
 */
#include "fake_body.h"

#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "http/server.h"
#include "tcp/crew.h"
#include "tcp/timeout.h"

#define GET "GET / HTTP/1.1\r\nHost: main.app\r\n\r\n"
#define POST "POST / HTTP/1.1\r\nHost: main.app\r\nContent-Length: 99999\r\n\r\n"
#define LARGE (4 << 20) /* more than a socket holds */

static struct service service = {.max_body = LARGE};
static struct sockaddr_un address = {.sun_family = AF_UNIX};
static socklen_t address_size = sizeof(address);
static int client;

static struct exchange *started;
static struct timeout *running;
static int timeouts_started;

void exchange_start(struct exchange *exchange)
{
    assert_null(started);
    body_free(&exchange->body);
    started = exchange;
}

void exchange_abandon(struct exchange *exchange)
{
    assert_ptr_equal(exchange, started);
    started = NULL;
}

void timeout_set(struct timeout *timeout, struct timeout_queue *queue)
{
    timeouts_started += timeout->queue != queue;
    timeout->queue = queue;
    running = timeout;
}

void timeout_clear(struct timeout *timeout)
{
    timeout->queue = NULL;
    running = NULL;
}

static void run_out(void)
{
    struct timeout *timeout = running;
    assert_non_null(timeout);
    struct timeout_queue *queue = timeout->queue;
    timeout_clear(timeout);
    queue->expired(timeout);
}

static bool had_events;

static void invoke_pending(struct ev_loop *loop)
{
    had_events |= ev_pending_count(loop) > crew_is_at_hand(); /* which looks in on each turn */
    ev_invoke_pending(loop);
}

/* Runs the server until it has nothing to do. One that spins fails the test. */
static void settle(void)
{
    int turns = 0;
    do {
        assert_true(turns++ < 100);
        had_events = false;
        ev_run(EV_DEFAULT, EVRUN_NOWAIT);
    } while (had_events);
}

static void expire(void)
{
    run_out();
    settle();
}

static void say(const char *text)
{
    assert_int_equal(send(client, text, strlen(text), 0), strlen(text));
    settle();
}

static void reply_with(struct reply *reply)
{
    struct exchange *exchange = started;
    assert_non_null(exchange);
    started = NULL;
    exchange->done(exchange, reply);
    body_free(&reply->pages);
    settle();
}

static void reply_ok(void)
{
    reply_with(&(struct reply){.status = 200});
}

static struct reply large_reply(void)
{
    char *data = malloc(LARGE);
    for (size_t i = 0; i < LARGE; i++)
        data[i] = i % 251;
    return (struct reply){200, .data = data, .size = LARGE, .pages = {data, LARGE, LARGE, NULL}};
}

static void assert_heard(const char *part)
{
    char text[1024] = "";
    assert_true(recv(client, text, sizeof(text) - 1, 0) > 0);
    assert_non_null(strstr(text, part));
}

static void assert_ended(void)
{
    assert_int_equal(recv(client, &(char){0}, 1, 0), 0);
}

static int connect_client(void **state)
{
    (void)state;
    client = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    return connect(client, (struct sockaddr *)&address, address_size);
}

/* Whatever state the connection was in, nothing of it is left. */
static int hang_up(void **state)
{
    (void)state;
    close(client);
    settle();
    return started || running;
}

static void a_client_that_goes_is_abandoned(void **state)
{
    say(GET);
    assert_non_null(started);
    assert_int_equal(hang_up(state), 0);

    assert_int_equal(connect_client(state), 0);
    say(GET GET);
    say(GET); /* and now the server has stopped reading */
    assert_non_null(started);
}

static void a_client_that_half_closes_is_answered(void **state)
{
    (void)state;
    say(GET GET);
    shutdown(client, SHUT_WR);
    settle();
    for (int i = 0; i < 2; i++) {
        assert_null(running);
        reply_ok();
        assert_heard("200 OK");
    }
    assert_ended();
}

static void a_flood_of_requests_is_held_back(void **state)
{
    (void)state;
    size_t sent = 0;
    for (; send(client, GET, strlen(GET), 0) > 0; settle())
        assert_true(++sent < 10000);
    while (sent--) {
        reply_ok();
        assert_heard("200 OK");
    }
    assert_null(started);
}

static void assert_large_body_arrives(void)
{
    static char text[LARGE + 1024];
    size_t size = 0;
    for (ssize_t count; (count = recv(client, text + size, sizeof(text) - size, 0)) > 0; settle())
        size += count;
    const char *body = (char *)memmem(text, size, "\r\n\r\n", 4) + 4;
    struct reply expected = large_reply();
    assert_int_equal(text + size - body, LARGE);
    assert_memory_equal(body, expected.data, LARGE);
    body_free(&expected.pages);
}

static void a_reply_outlasts_its_callback(void **state)
{
    (void)state;
    say(GET GET);
    struct reply paged = large_reply(), borrowed = large_reply();
    reply_with(&paged);
    assert_null(started); /* the next request waits for the reader */
    assert_large_body_arrives();

    struct body lender = borrowed.pages;
    borrowed.pages = (struct body){0};
    reply_with(&borrowed);
    body_free(&lender);
    assert_large_body_arrives();
}

static void an_idle_connection_ends_in_silence(void **state)
{
    (void)state;
    say(GET "\r\n");
    reply_ok();
    assert_heard("200 OK");
    expire();
    assert_ended();
}

static void a_dripping_head_gains_no_time(void **state)
{
    (void)state;
    say("GET /");
    int before = timeouts_started;
    say(" HTTP/1.1\r\nHost: a\r\n");
    assert_int_equal(timeouts_started, before);
    expire();
    assert_heard("408 Request Timeout");
    assert_ended();
    say("lingering");
    expire();
    assert_int_equal(send(client, "x", 1, MSG_NOSIGNAL), -1);
}

static void a_body_gains_time_only_by_real_progress(void **state)
{
    (void)state;
    static char plenty[5000];
    say(POST);
    int before = timeouts_started;
    say("drip");
    assert_int_equal(timeouts_started, before);
    say(memset(plenty, 'x', sizeof(plenty) - 1));
    assert_int_equal(timeouts_started, before + 1);
    expire();
    assert_heard("Sure-Error: slow-client");
}

static void a_stalled_reader_is_cut_off(void **state)
{
    (void)state;
    say(GET);
    struct reply reply = large_reply();
    reply_with(&reply);
    expire();
    assert_int_equal(send(client, "x", 1, MSG_NOSIGNAL), -1);
}

static void on_check(struct ev_loop *loop, ev_check *check, int events)
{
    (void)events;
    ev_check_stop(loop, check);
    run_out();
}

static void a_timeout_may_come_between_a_read_and_its_work(void **state)
{
    (void)state;
    static char plenty[100000];
    say("POST / HTTP/1.1\r\nHost: main.app\r\nContent-Length: 999999\r\n\r\n");
    say(memset(plenty, 'x', sizeof(plenty) - 1));
    ev_check after_sockets;
    ev_check_init(&after_sockets, on_check);
    ev_set_priority(&after_sockets, EV_MINPRI + 1);
    ev_check_start(EV_DEFAULT, &after_sockets);
    say("more");
    assert_heard("Sure-Error: slow-client");
}

static void a_client_may_go_between_a_reply_and_its_write(void **state)
{
    (void)state;
    say(GET GET);
    say(GET); /* and now the server waits only for a hang-up */
    shutdown(client, SHUT_RDWR);
    reply_ok();
    assert_null(started);
}

static void accepting_pauses_without_descriptors(void **state)
{
    (void)state;
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &usual), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, usual.rlim_max}), 0);
    say(GET);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &usual), 0);
    assert_null(started);
    while (!started)
        ev_run(EV_DEFAULT, EVRUN_ONCE);
    reply_ok();
    assert_heard("200 OK");
}

static int serve(void **state)
{
    (void)state;
    ev_set_invoke_pending_cb(EV_DEFAULT, invoke_pending);
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    /* Without a name, bind picks a free one. */
    return bind(listener, (struct sockaddr *)&address, sizeof(sa_family_t)) ||
           getsockname(listener, (struct sockaddr *)&address, &address_size) ||
           listen(listener, 8) || routes_stage_function("main", "", &service) ||
           routes_commit("app") || http_serve(listener, HTTP_OWNER);
}

static int start_crew(void **state)
{
    (void)state;
    crew_start(2);
    return 0;
}

#define CONNECTED(test) cmocka_unit_test_setup_teardown(test, connect_client, hang_up)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONNECTED(a_client_that_goes_is_abandoned),
        CONNECTED(a_client_that_half_closes_is_answered),
        CONNECTED(a_flood_of_requests_is_held_back),
        CONNECTED(a_reply_outlasts_its_callback),
        CONNECTED(an_idle_connection_ends_in_silence),
        CONNECTED(a_dripping_head_gains_no_time),
        CONNECTED(a_body_gains_time_only_by_real_progress),
        CONNECTED(a_stalled_reader_is_cut_off),
        CONNECTED(a_timeout_may_come_between_a_read_and_its_work),
        CONNECTED(a_client_may_go_between_a_reply_and_its_write),
        CONNECTED(accepting_pauses_without_descriptors),
    };
    return cmocka_run_group_tests(tests, serve, NULL) ||
           cmocka_run_group_tests(tests, start_crew, NULL);
}
