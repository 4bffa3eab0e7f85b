/*
 * load handshakes|downloads|uploads PORT BYTES SECONDS: clients that cost far less than the
 * gateway, which has to share the machine with them. Prints replies a second, or fails on a wrong
 * one.
 */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#define CLIENTS 16
#define WARM_UP 0.25 /* seconds */
#define PIECE_SIZE (1UL << 20)
#define HUGE_PAGE (2UL << 20)
#define OK "HTTP/1.1 200 "

static uint16_t port;
static size_t bytes;
static SSL_CTX *settings;
static int piece[2]; /* a pipe that holds a part of every upload */
static _Atomic unsigned long replies;
static _Atomic bool is_over;

static void must(bool ok, const char *step)
{
    if (!ok)
        err(1, "%s failed", step);
}

static BIO *dial(bool in_tls)
{
    struct sockaddr_in address = {AF_INET, htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    must(!connect(fd, (struct sockaddr *)&address, sizeof address), "connect");
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    BIO *plain = BIO_new_socket(fd, BIO_CLOSE);
    return in_tls ? BIO_push(BIO_new_ssl(settings, true), plain) : plain;
}

static void ask_for(BIO *server, size_t size)
{
    must(BIO_printf(server, "GET /?size=%zu HTTP/1.1\r\nHost: a\r\n\r\n", size) > 0, "a request");
}

/* Reads a 200 with a body of that size, which begins with `start`. */
static void expect(BIO *server, size_t size, const char *start)
{
    char text[SSL3_RT_MAX_PLAIN_LENGTH + 1], length[64];
    size_t count = 0;
    must(BIO_read_ex(server, text, sizeof text - 1, &count), "a reply");
    text[count] = 0;
    snprintf(length, sizeof length, "Content-Length: %zu\r\n\r\n", size);
    const char *body = strstr(text, length);
    if (strncmp(text, OK, strlen(OK)) != 0 || !body ||
        strncmp(body += strlen(length), start, strlen(start)) != 0)
        errx(1, "wrong reply: %.200s", text);
    for (size -= text + count - body; size; size -= count)
        must(BIO_read_ex(server, text, sizeof text, &count) && count <= size, "a body");
}

static void *shake_hands(void *unused)
{
    for (; !is_over; replies++) {
        BIO *server = dial(true);
        ask_for(server, 1);
        expect(server, 1, "");
        BIO_free_all(server);
    }
    return unused;
}

/* Decrypting costs what encrypting does, so after two replies it only counts the bytes of each. */
static void *download(void *unused)
{
    BIO *server = dial(true), *wire = BIO_next(server);
    size_t on_wire = 0;
    for (int i = 0; i < 2; i++, replies++) { /* a ticket comes ahead of the first */
        size_t before = BIO_number_read(wire);
        ask_for(server, bytes);
        expect(server, bytes, "");
        on_wire = BIO_number_read(wire) - before;
    }
    for (int fd = (int)BIO_get_fd(wire, NULL); !is_over; replies++) {
        ask_for(server, bytes);
        must(recv(fd, NULL, on_wire, MSG_TRUNC | MSG_WAITALL) == (ssize_t)on_wire, "a download");
    }
    return unused;
}

static void open_pipe(int ends[2])
{
    must(!pipe(ends) && fcntl(ends[1], F_SETPIPE_SZ, PIECE_SIZE) > 0, "making a pipe");
}

/* The kernel passes these pages on by reference, and fastest if they are one. */
static void make_piece(void)
{
    char *data = aligned_alloc(HUGE_PAGE, HUGE_PAGE);
    must(data, "making a body");
    madvise(data, HUGE_PAGE, MADV_HUGEPAGE);
    struct iovec filled = {memset(data, 'x', PIECE_SIZE), PIECE_SIZE};
    open_pipe(piece);
    must(vmsplice(piece[1], &filled, 1, 0) == PIECE_SIZE, "filling a pipe");
}

static void *send_uploads(void *unused)
{
    int own[2];
    open_pipe(own);
    BIO *server = dial(false);
    char size[24];
    snprintf(size, sizeof size, "%zu", bytes);
    for (int fd = (int)BIO_get_fd(server, NULL); !is_over; replies++) {
        BIO_printf(server, "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: %s\r\n\r\n", size);
        for (ssize_t left = (ssize_t)bytes, held = 0, sent; left; left -= sent, held -= sent) {
            held = held ? held : tee(piece[0], own[1], left, 0);
            must(held > 0 && (sent = splice(own[0], NULL, fd, NULL, held, 0)) > 0, "an upload");
        }
        expect(server, strlen(size), size);
    }
    return unused;
}

/* Waits that long, and until there have been that many replies. */
static double time_after(double seconds, unsigned long least)
{
    struct timespec now;
    usleep((useconds_t)(seconds * 1e6));
    while (replies < least)
        usleep(1000);
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

int main(int count, char **words)
{
    if (count != 5)
        errx(2, "usage: load handshakes|downloads|uploads PORT BYTES SECONDS");
    void *(*client)(void *) = !strcmp(words[1], "handshakes")  ? shake_hands
                              : !strcmp(words[1], "downloads") ? download
                                                               : send_uploads;
    port = strtoul(words[2], NULL, 10);
    bytes = strtoul(words[3], NULL, 10);
    settings = SSL_CTX_new(TLS_client_method());
    must(settings && SSL_CTX_set1_groups_list(settings, "X25519"), "OpenSSL"); /* as browsers do */
    make_piece();
    pthread_t clients[CLIENTS];
    for (int i = 0; i < CLIENTS; i++)
        must(!pthread_create(&clients[i], NULL, client, NULL), "starting a client");

    double start = time_after(WARM_UP, 2UL * CLIENTS);
    unsigned long before = replies;
    double end = time_after(strtod(words[4], NULL), before + CLIENTS);
    printf("%f\n", (double)(replies - before) / (end - start));
    is_over = true;
    for (int i = 0; i < CLIENTS; i++) /* so each has had all of its last reply */
        pthread_join(clients[i], NULL);
}
