/*
 * One client's TLS: the handshake, and then the carrier of the protocol's socket. Whatever changes
 * a session ends in settle(), which alone decides what to wait for next. Handshakes, reads and
 * writes may run on the crew, so they change nothing but their session.
 */
#include "tls/tls.h"

#include "tcp/crew.h"
#include "tcp/timeout.h"
#include "tls/wire.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define BATCHES_PER_WRITE 8 /* then other clients have a turn */

struct session {
    struct wire wire;     /* first */
    struct socket *plain; /* the protocol's; NULL during the handshake */
    const struct tls_service *service;
    SSL *ssl;
    struct timeout handshake;
    struct chore chore; /* a step of the handshake */
    ev_timer reminder;  /* of input that is here already, of which the wire will not tell */
    /*
     * Bytes that are sealed, but that no write has counted yet because records are unsent. So what
     * counts as written is with the carrier below, and the protocol's timeouts cover the rest.
     */
    size_t uncounted;
    bool has_shaken_hands, has_input, is_ending, is_aborted;
};

static void on_slow_handshake(struct timeout *timeout);

static struct timeout_queue slow_handshakes = {.seconds = 10, .expired = on_slow_handshake};

static void destroy(struct session *session)
{
    crew_cancel(&session->chore);
    timeout_clear(&session->handshake);
    ev_timer_stop(EV_DEFAULT, &session->reminder);
    SSL_free(session->ssl);
    wire_close(&session->wire);
    free(session);
}

static void settle(struct session *session)
{
    struct wire *wire = &session->wire;
    enum socket_event wanted = session->plain ? session->plain->awaited : SOCKET_READABLE;
    /* Nothing is read while records are unsent, so a client that does not read cannot add more. */
    socket_await(&wire->socket, wire->unsent ? SOCKET_WRITABLE : wanted);
    if (session->is_ending && !wire->unsent) {
        session->is_ending = false;
        socket_end_writing(&wire->socket);
    }
    bool has_news = session->has_input || wire->has_ended;
    if (wire->error || (has_news && wire->socket.awaited == SOCKET_READABLE))
        ev_timer_start(EV_DEFAULT, &session->reminder);
    else
        ev_timer_stop(EV_DEFAULT, &session->reminder);
}

/* SSL_get_error looks at the thread's errors, which libcurl shares. */
static void forget_errors(void)
{
    if (ERR_peek_error())
        ERR_clear_error();
}

/* After a call to OpenSSL that did not succeed. */
static void note_outcome(struct session *session, int result)
{
    int outcome = SSL_get_error(session->ssl, result);
    wire_flush(&session->wire); /* perhaps an alert */
    if (outcome == SSL_ERROR_ZERO_RETURN)
        session->wire.has_ended = true;
    else if (outcome != SSL_ERROR_WANT_READ)
        session->wire.error = -EPROTO;
    forget_errors();
}

static ssize_t session_read(struct socket *plain, char *data, size_t size)
{
    struct session *session = plain->state;
    struct wire *wire = &session->wire;
    size_t total = 0, count;
    forget_errors();
    wire->may_read = !wire->unsent;
    for (bool more = !wire->error && !wire->has_ended; more; more &= total < size) {
        if (SSL_read_ex(session->ssl, data + total, size - total, &count)) {
            total += count;
            more = SSL_has_pending(session->ssl);
        } else {
            note_outcome(session, 0);
            more = false; /* half a record is pending too, but is no input */
        }
        session->has_input = more;
    }
    wire_flush(wire);
    if (total)
        return (ssize_t)total;
    return wire->error ? wire->error : wire->has_ended ? 0 : -EAGAIN;
}

/* Seals one record of what follows the first `skip` bytes. Returns how much that took. */
static size_t seal(struct session *session, const struct iovec *parts, size_t count, size_t skip)
{
    /* OpenSSL gets a copy: a part may lie in a pool, where it can change at any moment. */
    char record[SSL3_RT_MAX_PLAIN_LENGTH];
    size_t size = 0;
    for (const struct iovec *part = parts; part < parts + count; part++) {
        size_t skipped = MIN(skip, part->iov_len);
        size_t step = MIN(part->iov_len - skipped, sizeof record - size);
        if (step)
            memcpy(record + size, (char *)part->iov_base + skipped, step);
        skip -= skipped;
        size += step;
    }
    if (size && !SSL_write_ex(session->ssl, record, size, &size)) {
        session->wire.error = -EPROTO;
        forget_errors();
        return 0;
    }
    return size;
}

static ssize_t session_write(struct socket *plain, struct iovec *parts, size_t count)
{
    struct session *session = plain->state;
    struct wire *wire = &session->wire;
    size_t sealed = session->uncounted, step = 1;
    wire_resume(wire);
    for (int i = 0; i < BATCHES_PER_WRITE && step && !wire->unsent && !wire->error; i++) {
        for (int records = 0; records < WIRE_RECORDS && step; records++)
            sealed += step = seal(session, parts, count, sealed);
        wire_flush(wire);
    }
    session->uncounted = MIN(sealed, wire->unsent_size);
    return wire->error ? wire->error : (ssize_t)(sealed - session->uncounted);
}

static void session_settle(struct socket *plain)
{
    settle(plain->state);
}

static void session_await(struct socket *plain, enum socket_event event)
{
    plain->awaited = event;
    settle(plain->state);
}

static void send_close_notify(struct session *session)
{
    if (session->wire.error || SSL_get_shutdown(session->ssl) & SSL_SENT_SHUTDOWN)
        return;
    SSL_shutdown(session->ssl);
    forget_errors();
    wire_flush(&session->wire);
}

static void session_end_writing(struct socket *plain)
{
    struct session *session = plain->state;
    send_close_notify(session);
    session->is_ending = true;
    settle(session);
}

static void session_close(struct socket *plain)
{
    struct session *session = plain->state;
    if (!session->is_aborted)
        send_close_notify(session);
    destroy(session);
}

static void session_reset_on_close(struct socket *plain)
{
    struct session *session = plain->state;
    session->is_aborted = true;
    socket_reset_on_close(&session->wire.socket);
}

static const struct socket_carrier tls = {
    .await = session_await,
    .read = session_read,
    .write = session_write,
    .settle = session_settle,
    .end_writing = session_end_writing,
    .close = session_close,
    .reset_on_close = session_reset_on_close,
};

static void hand_over(struct session *session)
{
    struct socket *plain = session->plain = session->service->factory(session->service->context);
    if (!plain) {
        session->wire.error = -ENOMEM;
        return;
    }
    plain->carrier = &tls;
    plain->state = session;
    plain->awaited = SOCKET_READABLE;
    plain->is_encrypted = true;
    plain->suits_crew = session->wire.socket.suits_crew;
    memcpy(plain->peer, session->wire.socket.peer, sizeof plain->peer);
    timeout_clear(&session->handshake);
    session->has_input = SSL_has_pending(session->ssl);
}

static void settle_or_destroy(struct session *session)
{
    if (!session->plain && (session->wire.error || session->wire.has_ended))
        destroy(session);
    else
        settle(session);
}

static struct session *session_of(struct chore *chore)
{
    return (struct session *)((char *)chore - offsetof(struct session, chore));
}

static void shake_hands(struct chore *chore)
{
    struct session *session = session_of(chore);
    forget_errors();
    session->wire.may_read = true;
    int result = SSL_accept(session->ssl);
    wire_flush(&session->wire);
    session->has_shaken_hands = result == 1;
    if (!session->has_shaken_hands)
        note_outcome(session, result);
}

static void after_shaking_hands(struct chore *chore)
{
    struct session *session = session_of(chore);
    if (session->has_shaken_hands)
        hand_over(session);
    settle_or_destroy(session);
}

static void continue_handshake(struct session *session)
{
    static const struct chore_kind handshake = {shake_hands, after_shaking_hands};
    crew_cancel(&session->chore);
    if (session->wire.socket.suits_crew && crew_is_at_hand()) {
        crew_add(&session->chore, &handshake);
    } else {
        shake_hands(&session->chore);
        after_shaking_hands(&session->chore);
    }
}

static void on_wire(struct socket *socket, enum socket_event event)
{
    struct session *session = (struct session *)socket;
    struct wire *wire = &session->wire;
    struct socket *plain = session->plain;
    if (event == SOCKET_GONE && !wire->error)
        wire->error = -ECONNRESET;

    if (plain && (wire->error || event == plain->awaited)) {
        plain->ready(plain, wire->error ? SOCKET_GONE : event);
        return; /* the session may be gone */
    }
    if (event == SOCKET_WRITABLE)
        wire_resume(wire);
    if (event == SOCKET_READABLE && !plain && !wire->error)
        continue_handshake(session);
    else
        settle_or_destroy(session);
}

static void on_reminder(struct ev_loop *loop, ev_timer *reminder, int events)
{
    (void)events;
    ev_timer_set(reminder, 0, 0);
    ev_timer_start(loop, reminder); /* until settle() finds no more cause */
    on_wire(reminder->data, SOCKET_READABLE);
}

static void on_slow_handshake(struct timeout *timeout)
{
    destroy((struct session *)((char *)timeout - offsetof(struct session, handshake)));
}

struct socket *tls_accept(void *service)
{
    struct session *session = calloc(1, sizeof *session);
    if (!session)
        return NULL;
    session->service = service;
    session->ssl = SSL_new(session->service->settings);
    BIO *bio = session->ssl ? wire_bio(&session->wire) : NULL;
    if (!bio) {
        SSL_free(session->ssl);
        free(session);
        return NULL;
    }
    SSL_set_bio(session->ssl, bio, bio);
    ev_timer_init(&session->reminder, on_reminder, 0, 0);
    session->reminder.data = session;
    session->wire.socket.ready = on_wire;
    timeout_set(&session->handshake, &slow_handshakes);
    return &session->wire.socket;
}
