/* TLS on a carrier that is no kernel socket. The test plays that, the protocol and the clock. */
#include <errno.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include <cmocka.h>

#include "tcp/timeout.h"
#include "tls/tls.h"

static SSL *client;
static struct socket *below, plain;
static size_t room;
static bool writing_ended;
static struct timeout *running;

void timeout_set(struct timeout *timeout, struct timeout_queue *queue)
{
    timeout->queue = queue;
    running = timeout;
}

void timeout_clear(struct timeout *timeout)
{
    timeout->queue = NULL;
    running = NULL;
}

static void fake_await(struct socket *socket, enum socket_event event)
{
    socket->awaited = event;
}

static ssize_t fake_read(struct socket *socket, char *data, size_t size)
{
    (void)socket;
    int count = BIO_read(SSL_get_wbio(client), data, (int)size);
    return count > 0 ? count : -EAGAIN;
}

static ssize_t fake_write(struct socket *socket, struct iovec *parts, size_t count)
{
    (void)socket, (void)count;
    size_t size = MIN(room, parts->iov_len);
    room -= size;
    return size ? BIO_write(SSL_get_rbio(client), parts->iov_base, (int)size) : 0;
}

static void fake_end_writing(struct socket *socket)
{
    (void)socket;
    writing_ended = true;
}

static void fake_close(struct socket *socket)
{
    (void)socket;
    below = NULL;
}

static struct socket *on_client(void *context)
{
    return context;
}

static struct tls_service service = {on_client, &plain, .protocols = ""};

static int connect_client(void **state)
{
    (void)state;
    static const struct socket_carrier fake = {.await = fake_await,
                                               .read = fake_read,
                                               .write = fake_write,
                                               .end_writing = fake_end_writing,
                                               .close = fake_close};
    SSL_CTX *settings = SSL_CTX_new(TLS_client_method());
    client = SSL_new(settings);
    SSL_CTX_free(settings);
    SSL_set_bio(client, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    plain = (struct socket){0};
    below = tls_accept(&service);
    below->carrier = &fake;
    below->awaited = SOCKET_READABLE;
    return 0;
}

static int hang_up(void **state)
{
    (void)state;
    if (plain.carrier)
        socket_close(&plain);
    SSL_free(client);
    return below != NULL;
}

static void turn(size_t more_room)
{
    room = more_room;
    below->ready(below, below->awaited);
}

/* A few bytes at a time, so that every flight has to wait for room. */
static void shake_hands(void)
{
    for (int turns = 0; !plain.carrier || below->awaited == SOCKET_WRITABLE; turns++) {
        assert_true(turns < 1000);
        SSL_connect(client);
        turn(50);
    }
}

static void a_slow_handshake_is_cut_off(void **state)
{
    (void)state;
    SSL_connect(client);
    turn(SIZE_MAX);
    assert_non_null(running);
    running->queue->expired(running);
    assert_null(below);
}

static void a_finished_handshake_has_no_timeout(void **state)
{
    (void)state;
    shake_hands();
    assert_null(running);
}

static void a_write_is_whole_only_once_it_is_sent(void **state)
{
    (void)state;
    static char body[300000], received[sizeof body + 1];
    shake_hands();
    size_t written = 0, size = 0, count;
    for (char round = 1; written < sizeof body; round++) {
        memset(body, round, sizeof body); /* as a hostile function would */
        room = 7000;
        ssize_t step = socket_write(&plain, &(struct iovec){body, sizeof body - written}, 1);
        assert_in_range(step, 1, 7000);
        written += step;
    }
    while (SSL_read_ex(client, received + size, sizeof received - size, &count))
        size += count;
    assert_int_equal(size, sizeof body);
}

static char heard[8];

static void read_one_byte(struct socket *socket, enum socket_event event)
{
    assert_int_equal(event, SOCKET_READABLE);
    assert_int_equal(socket_read(socket, heard + strlen(heard), 1), 1);
}

static void the_rest_of_a_record_comes_without_the_carrier(void **state)
{
    (void)state;
    shake_hands();
    plain.ready = read_one_byte;
    SSL_write(client, "abc", 3);
    turn(SIZE_MAX);
    for (int turns = 0; turns < 1000; turns++)
        ev_run(EV_DEFAULT, EVRUN_NOWAIT);
    assert_string_equal(heard, "abc");
}

static void the_end_waits_for_close_notify(void **state)
{
    (void)state;
    shake_hands();
    room = 0;
    socket_end_writing(&plain);
    assert_false(writing_ended);
    turn(SIZE_MAX);
    assert_true(writing_ended);
    assert_int_equal(SSL_get_error(client, SSL_read(client, &(char){0}, 1)), SSL_ERROR_ZERO_RETURN);
}

static int serve(void **state)
{
    (void)state;
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *leaf = X509_new();
    X509_gmtime_adj(X509_getm_notBefore(leaf), 0);
    X509_gmtime_adj(X509_getm_notAfter(leaf), 60);
    X509_set_pubkey(leaf, key);
    X509_sign(leaf, key, EVP_sha256());

    int file = memfd_create("certificate", 0);
    BIO *text = BIO_new_fd(file, BIO_NOCLOSE);
    BIO_write(text, "name", sizeof "name");
    PEM_write_bio_X509(text, leaf);
    BIO_write(text, "", 1);
    PEM_write_bio_PrivateKey(text, key, NULL, NULL, 0, NULL, NULL);
    BIO_write(text, "", 1);
    BIO_free(text);
    X509_free(leaf);
    EVP_PKEY_free(key);
    return tls_update_certificate(file) || tls_open(&service);
}

#define CONNECTED(test) cmocka_unit_test_setup_teardown(test, connect_client, hang_up)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONNECTED(a_slow_handshake_is_cut_off),
        CONNECTED(a_finished_handshake_has_no_timeout),
        CONNECTED(a_write_is_whole_only_once_it_is_sent),
        CONNECTED(the_rest_of_a_record_comes_without_the_carrier),
        CONNECTED(the_end_waits_for_close_notify),
    };
    return cmocka_run_group_tests(tests, serve, NULL);
}
