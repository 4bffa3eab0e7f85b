/* Large replies that wait for the crew. Their steps are never touched, so they take no memory. */
#include "fake_pool.h"

#include "http/output.h"
#include "plane/domain.h"

enum { FITTING = SURE_STEPS / 2 * SURE_STEP / SURE_MAX_BODY, CLIENTS = FITTING + 2 };

static struct domain domain;
static struct client {
    struct socket socket; /* first */
    struct http_output *output;
    size_t room;
    bool was_reset;
} clients[CLIENTS];

static ssize_t take_bytes(struct socket *socket, struct iovec *parts, size_t count)
{
    size_t size = 0;
    while (count--)
        size += parts[count].iov_len;
    return (ssize_t)sure_min(size, ((struct client *)socket)->room);
}

static void note_reset(struct socket *socket)
{
    ((struct client *)socket)->was_reset = true;
}

static void on_gone(struct socket *socket, enum socket_event event)
{
    struct client *client = (struct client *)socket;
    assert_int_equal(event, SOCKET_GONE);
    http_output_free(client->output);
    client->output = NULL;
}

/* Together they hold more than half of the pool. */
static int hold_replies(void **state)
{
    (void)state;
    static const struct socket_carrier carrier = {.write = take_bytes,
                                                  .reset_on_close = note_reset};
    domain.port.pool = member_at(CALLER_SEAT).port.pool;
    for (struct client *client = clients; client < clients + CLIENTS; client++) {
        *client = (struct client){.socket = {.carrier = &carrier, .ready = on_gone}};
        struct body pages = {0};
        assert_int_equal(body_move_to_pool(&pages, &domain.port.pool, SURE_MAX_BODY, POOL_WHOLE),
                         0);
        struct http_response response = {"head", 4, pages.data, SURE_MAX_BODY, &pages, NULL};
        assert_int_equal(http_output_hold(&client->output, &client->socket, &response), 0);
    }
    ev_run(EV_DEFAULT, EVRUN_NOWAIT);
    return 0;
}

static int hang_up(void **state)
{
    (void)state;
    for (size_t i = 0; i < CLIENTS; i++)
        on_gone(&clients[i].socket, SOCKET_GONE);
    return domain.stalled_steps || domain.bodies;
}

/* As the crew does: all writes, then all their ends, and only then the loop. */
static void write_all(void)
{
    ssize_t written[CLIENTS];
    for (size_t i = 0; i < CLIENTS; i++) {
        assert_non_null(clients[i].output);
        written[i] = http_output_write_apart(clients[i].output);
    }
    for (size_t i = 0; i < CLIENTS; i++)
        http_output_note(&clients[i].output, written[i]);
    ev_run(EV_DEFAULT, EVRUN_NOWAIT);
}

static void nobody_is_cut_off_before_a_write_has_been_tried(void **state)
{
    (void)state;
    for (size_t i = 0; i < CLIENTS; i++)
        clients[i].room = SIZE_MAX;
    write_all();
    for (size_t i = 0; i < CLIENTS; i++)
        assert_false(clients[i].was_reset || clients[i].output);
}

static void those_who_take_nothing_are_cut_off_until_half_the_pool_is_free(void **state)
{
    (void)state;
    write_all();
    for (size_t i = 0; i < CLIENTS; i++)
        assert_int_equal(clients[i].was_reset, i < CLIENTS - FITTING);
}

static void one_who_takes_a_little_is_spared(void **state)
{
    (void)state;
    clients[0].room = 1;
    write_all();
    for (size_t i = 0; i < CLIENTS; i++)
        assert_int_equal(clients[i].was_reset, i && i <= CLIENTS - FITTING);
}

#define HELD(test) cmocka_unit_test_setup_teardown(test, hold_replies, hang_up)

int main(void)
{
    const struct CMUnitTest tests[] = {
        HELD(nobody_is_cut_off_before_a_write_has_been_tried),
        HELD(those_who_take_nothing_are_cut_off_until_half_the_pool_is_free),
        HELD(one_who_takes_a_little_is_spared),
    };
    return cmocka_run_group_tests(tests, map_pool, unmap_pool);
}
