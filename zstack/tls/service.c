/* What a handshake may agree on. */
#include "tls/tls.h"

#include "contract/certificate.h"
#include "tls/keyring.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define TLS_1_2_CIPHERS "ECDHE+AESGCM:ECDHE+CHACHA20"
#define READ_AHEAD (64 * 1024L)
#define TICKET_KEY_BYTES 80
#define TICKET_KEY_LIFE (12 * 3600.0) /* seconds */

static int choose_certificate(SSL *connection, void *unused)
{
    (void)unused;
    return keyring_offer(connection, SSL_get_servername(connection, TLSEXT_NAMETYPE_host_name));
}

/* RFC 6066: a server that uses the name says so. */
static int acknowledge_name(SSL *connection, int *alert, void *unused)
{
    (void)connection, (void)alert, (void)unused;
    return SSL_TLSEXT_ERR_OK;
}

static int choose_protocol(SSL *connection, const unsigned char **chosen, unsigned char *size,
                           const unsigned char *offered, unsigned offered_size, void *ours)
{
    (void)connection;
    int result = SSL_select_next_proto((unsigned char **)chosen, size, ours, strlen(ours), offered,
                                       offered_size);
    return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

/* Whoever gets a ticket's key can read the TLS 1.2 sessions that it sealed, so none lasts long. */
static void replace_ticket_keys(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    unsigned char keys[TICKET_KEY_BYTES];
    arc4random_buf(keys, sizeof keys);
    SSL_CTX_set_tlsext_ticket_keys(timer->data, keys, sizeof keys);
    explicit_bzero(keys, sizeof keys);
}

int tls_open(struct tls_service *service)
{
    SSL_CTX *settings = SSL_CTX_new(TLS_server_method());
    if (!settings || !SSL_CTX_set_min_proto_version(settings, TLS1_2_VERSION) ||
        !SSL_CTX_set_cipher_list(settings, TLS_1_2_CIPHERS)) {
        SSL_CTX_free(settings);
        return -ENOMEM;
    }
    SSL_CTX_set_security_level(settings, CERTIFICATE_SECURITY_LEVEL);
    SSL_CTX_set_options(settings, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(settings, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
    SSL_CTX_set_read_ahead(settings, true);
    SSL_CTX_set_default_read_buffer_len(settings, READ_AHEAD);

    SSL_CTX_set_cert_cb(settings, choose_certificate, NULL);
    SSL_CTX_set_tlsext_servername_callback(settings, acknowledge_name);
    SSL_CTX_set_alpn_select_cb(settings, choose_protocol, (void *)service->protocols);

    /* Sessions resume from tickets, which cost the gateway no memory. */
    SSL_CTX_set_session_cache_mode(settings, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(settings, 1);
    ev_timer_init(&service->new_ticket_keys, replace_ticket_keys, TICKET_KEY_LIFE, TICKET_KEY_LIFE);
    service->new_ticket_keys.data = service->settings = settings;
    ev_timer_start(EV_DEFAULT, &service->new_ticket_keys);
    return 0;
}
