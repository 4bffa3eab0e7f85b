#include "peer/transport.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <string.h>

#define SUITE "TLS_AES_128_GCM_SHA256"
#define READ_PER_TURN (256 * SURE_KIB)
/* AES-GCM is safe for 2^24.5 records under one key (RFC 8446, 5.5). */
#define RECORDS_PER_KEY (1U << 22)

static const unsigned char identity[] = "sure cluster";
static SSL_CTX *settings;
static SSL_SESSION *shared_key;
static struct greeting own;

/* OpenSSL changes the session that it is given. */
static int offer_key(SSL *tls, const EVP_MD *digest, const unsigned char **name, size_t *name_size,
                     SSL_SESSION **session)
{
    (void)tls, (void)digest;
    *name = identity;
    *name_size = sizeof identity - 1;
    *session = SSL_SESSION_dup(shared_key);
    return *session != NULL;
}

static int find_key(SSL *tls, const unsigned char *name, size_t name_size, SSL_SESSION **session)
{
    (void)tls, (void)name, (void)name_size;
    *session = SSL_SESSION_dup(shared_key);
    return *session != NULL;
}

static bool load_key(const uint8_t key[GATEWAY_KEY_SIZE])
{
    const SSL_CIPHER *suite = sk_SSL_CIPHER_value(SSL_CTX_get_ciphers(settings), 0);
    shared_key = SSL_SESSION_new();
    return shared_key && SSL_SESSION_set1_master_key(shared_key, key, GATEWAY_KEY_SIZE) &&
           SSL_SESSION_set_cipher(shared_key, suite) &&
           SSL_SESSION_set_protocol_version(shared_key, TLS1_3_VERSION);
}

int transports_start(const char *node, const uint8_t key[GATEWAY_KEY_SIZE], bool encrypts)
{
    own = (struct greeting){.version = LINK_VERSION, .encrypts = encrypts};
    arc4random_buf(&own.life, sizeof own.life);
    snprintf(own.from, sizeof own.from, "%s", node);

    settings = SSL_CTX_new(TLS_method());
    if (!settings || !SSL_CTX_set_min_proto_version(settings, TLS1_3_VERSION) ||
        !SSL_CTX_set_ciphersuites(settings, SUITE) || !SSL_CTX_set_num_tickets(settings, 0) ||
        !load_key(key))
        return -ENOMEM;
    /* Forward secrecy, whatever openssl.cnf says. */
    SSL_CTX_clear_options(settings, SSL_OP_ALLOW_NO_DHE_KEX);
    SSL_CTX_set_session_cache_mode(settings, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_psk_use_session_callback(settings, offer_key);
    SSL_CTX_set_psk_find_session_callback(settings, find_key);
    SSL_CTX_set_default_read_buffer_len(settings, READ_PER_TURN);
    return 0;
}

bool transport_init(struct transport *transport, const char *peer)
{
    transport->tls = SSL_new(settings);
    BIO *bio = transport->tls ? wire_bio(&transport->wire) : NULL;
    if (!bio)
        return false;
    SSL_set_bio(transport->tls, bio, bio);
    if (peer) {
        snprintf(transport->greeting.from, sizeof transport->greeting.from, "%s", peer);
        /* No authority is loaded, so no certificate passes in the key's place. */
        SSL_set_verify(transport->tls, SSL_VERIFY_PEER, NULL);
        SSL_set_connect_state(transport->tls);
    } else {
        SSL_set_accept_state(transport->tls);
    }
    return true;
}

void transport_close(struct transport *transport)
{
    SSL_free(transport->tls);
    /* What the stack still holds belongs to calls that have failed, or will go again. */
    if (transport->wire.socket.carrier && transport->is_open)
        socket_reset_on_close(&transport->wire.socket);
    if (transport->wire.socket.carrier)
        wire_close(&transport->wire);
    if (transport->loan)
        socket_loan_drop(transport->loan);
}

static void fail(struct transport *transport, const char *fault)
{
    if (!transport->fault)
        transport->fault = fault;
}

static void check_wire(struct transport *transport)
{
    if (transport->wire.error)
        fail(transport, strerrordesc_np(-transport->wire.error));
    if (transport->wire.has_ended)
        fail(transport, "it closed the connection");
}

/* After a call of OpenSSL's that gave no result. */
static void check_tls(struct transport *transport)
{
    if (SSL_get_error(transport->tls, 0) != SSL_ERROR_WANT_READ)
        fail(transport, transport->has_greeted
                            ? "what it sent was damaged on the way"
                            : "it does not have this cluster's key; give every node the same "
                              "--cluster-key");
    ERR_clear_error();
    check_wire(transport);
}

static const char *fault_in(const struct greeting *greeting, size_t size, const char *dialled)
{
    if (size != sizeof *greeting || greeting->version != LINK_VERSION)
        return "it speaks another version of the link; run the same version of sure on both";
    if (greeting->encrypts != own.encrypts)
        return own.encrypts ? "it has --peer-encryption off and this node has it on; give every "
                              "node the same"
                            : "it has --peer-encryption on and this node has it off; give every "
                              "node the same";
    /* Every node has the key, so only names show that a connection was led astray, or back here. */
    const char *expected = dialled ? dialled : own.from;
    if (!memchr(greeting->from, 0, sizeof greeting->from) ||
        strncmp(dialled ? greeting->from : greeting->to, expected, sizeof greeting->to) != 0)
        return "another node answers at its address; check its --peer-listen";
    return NULL;
}

static void shake_hands(struct transport *transport)
{
    SSL *tls = transport->tls;
    const char *dialled = SSL_is_server(tls) ? NULL : transport->greeting.from;
    ERR_clear_error();
    if (!transport->has_greeted) {
        /* A session counts as reused if it was made from the key. */
        if (SSL_do_handshake(tls) != 1 || !SSL_session_reused(tls)) {
            check_tls(transport);
            return;
        }
        struct greeting greeting = own;
        memcpy(greeting.to, transport->greeting.from, sizeof greeting.to);
        transport->has_greeted = true;
        if (SSL_write(tls, &greeting, sizeof greeting) <= 0)
            check_tls(transport);
    }

    struct greeting greeting;
    size_t size;
    if (!SSL_read_ex(tls, &greeting, sizeof greeting, &size)) {
        check_tls(transport);
        return;
    }
    fail(transport, fault_in(&greeting, size, dialled));
    if (transport->fault)
        return;
    transport->greeting = greeting;
    transport->is_open = true;
    SSL_set_read_ahead(tls, true); /* not before, since what follows may not be TLS */
}

static void write_lent(struct transport *transport)
{
    struct iovec *lent = &transport->lent;
    if (!transport->loan || transport->wire.unsent || transport->wire.error)
        return;
    ssize_t sent =
        socket_write_lent(&transport->wire.socket, (struct iovec[]){*lent}, &transport->loan, 1);
    if (sent < 0) {
        transport->wire.error = (int)sent;
        return;
    }
    *lent = (struct iovec){(char *)lent->iov_base + sent, lent->iov_len - sent};
    if (!lent->iov_len) {
        socket_loan_drop(transport->loan);
        transport->loan = NULL;
    }
}

void transport_resume(struct transport *transport, enum socket_event event)
{
    transport->wire.may_read = event & SOCKET_READABLE;
    transport->allowance = transport->wire.may_read ? READ_PER_TURN : 0;
    if (event == SOCKET_GONE) {
        fail(transport, "the connection failed");
        return;
    }
    if (event & SOCKET_WRITABLE) {
        wire_resume(&transport->wire);
        write_lent(transport);
    }
    if (!transport->is_open)
        shake_hands(transport);
    transport_flush(transport);
}

static size_t read_plain(struct transport *transport, char *data, size_t size)
{
    size = sure_min(size, transport->allowance);
    ssize_t count = size ? socket_read(&transport->wire.socket, data, size) : -EAGAIN;
    transport->allowance = count == (ssize_t)size ? transport->allowance - size : 0;
    transport->wire.has_ended |= count == 0;
    if (count < 0 && count != -EAGAIN)
        transport->wire.error = (int)count;
    check_wire(transport);
    return count < 0 ? 0 : count;
}

size_t transport_read(struct transport *transport, char *data, size_t size)
{
    if (!own.encrypts)
        return read_plain(transport, data, size);
    size_t count = 0;
    ERR_clear_error();
    if (!SSL_read_ex(transport->tls, data, size, &count))
        check_tls(transport);
    wire_flush(&transport->wire); /* an alert, perhaps */
    return count;
}

bool transport_is_blocked(const struct transport *transport)
{
    return transport->wire.unsent || transport->loan || transport->wire.error || transport->fault;
}

static void write_encrypted(struct transport *transport, const char *data, size_t size)
{
    transport->records += size / SSL3_RT_MAX_PLAIN_LENGTH + 1;
    if (transport->records > RECORDS_PER_KEY &&
        SSL_key_update(transport->tls, SSL_KEY_UPDATE_NOT_REQUESTED))
        transport->records = 0;
    if (SSL_write(transport->tls, data, (int)size) <= 0)
        fail(transport, "this node could not encrypt");
}

void transport_write(struct transport *transport, const char *data, size_t size,
                     struct socket_loan *loan)
{
    if (own.encrypts) {
        write_encrypted(transport, data, size);
    } else if (!loan || transport->wire.socket.rereads_loans) { /* all domains share the link */
        BIO_write(SSL_get_wbio(transport->tls), data, (int)size);
    } else {
        wire_flush(&transport->wire);
        loan->holds++;
        transport->loan = loan;
        transport->lent = (struct iovec){(char *)data, size};
        write_lent(transport);
    }
}

void transport_flush(struct transport *transport)
{
    wire_flush(&transport->wire);
    check_wire(transport);
    socket_await(&transport->wire.socket,
                 transport_is_blocked(transport) ? SOCKET_EITHER : SOCKET_READABLE);
}
