#include "tcp/dpdk/carrier.h"

#include "tcp/dpdk/loans.h"
#include "tcp/dpdk/loop.h"
#include "tcp/dpdk/port.h"
#include "tcp/dpdk/table.h"

#include <errno.h>
#include <lwip/priv/tcp_priv.h>
#include <sys/param.h>

#define MIN_LENT 512          /* bytes; fewer are quicker to copy */
#define MAX_PIECES 2048       /* unread, so that tiny segments cannot multiply a window's memory */
#define ORPHAN_SECONDS 60     /* that a closed connection may go without progress */
#define MAX_UNACKNOWLEDGED 16 /* segments of one batch */
#define MAX_WRITE (UINT16_MAX / TCP_MSS * TCP_MSS)

/* It lasts until both its socket and its pcb have gone. */
struct connection {
    struct socket *socket;
    struct tcp_pcb *pcb;
    struct pbuf *unread, **unread_end; /* linked by `next`, with no heed to `tot_len` */
    unsigned pieces, postponed_acks;
    struct loans loans;
    TAILQ_ENTRY(connection) in_ready, in_written;
    ev_timer orphan;
    bool is_ready, is_written; /* is in that list */
    bool has_ended;            /* the peer has sent its last byte */
    bool has_ended_writing, resets, is_sending;
};

struct listener {
    socket_factory *factory;
    void *context;
};

static TAILQ_HEAD(, connection) ready = TAILQ_HEAD_INITIALIZER(ready),
                                written = TAILQ_HEAD_INITIALIZER(written);
static unsigned ready_count, sending_count;

static bool is_connecting(const struct tcp_pcb *pcb)
{
    return pcb->state < ESTABLISHED;
}

/* Those of the awaited events that hold, or -1 for none. */
static int events_of(const struct connection *connection)
{
    const struct tcp_pcb *pcb = connection->pcb;
    int awaited = connection->socket->awaited, events = 0;
    if (!pcb || pcb->state == TIME_WAIT) /* as in the kernel, a read or a write then tells */
        return connection->unread || connection->has_ended ? awaited : SOCKET_GONE;
    if (connection->unread || connection->has_ended)
        events |= SOCKET_READABLE;
    if (!is_connecting(pcb) && pcb->snd_buf >= TCP_SND_BUF / 4 &&
        pcb->snd_queuelen <= TCP_SND_QUEUELEN / 2)
        events |= SOCKET_WRITABLE;
    return events & awaited ? events & awaited : -1;
}

static void set_ready(struct connection *connection, bool is_ready)
{
    if (is_ready == connection->is_ready)
        return;
    connection->is_ready = is_ready;
    ready_count += is_ready ? 1 : -1;
    if (is_ready) {
        TAILQ_INSERT_TAIL(&ready, connection, in_ready);
        loop_stay_awake();
    } else {
        TAILQ_REMOVE(&ready, connection, in_ready);
    }
}

static void reconsider(struct connection *connection)
{
    set_ready(connection, connection->socket && events_of(connection) >= 0);
}

static void set_written(struct connection *connection, bool is_written)
{
    if (is_written == connection->is_written)
        return;
    connection->is_written = is_written;
    if (is_written) {
        TAILQ_INSERT_TAIL(&written, connection, in_written);
        loop_flush_soon();
    } else {
        TAILQ_REMOVE(&written, connection, in_written);
    }
}

static void review_sending(struct connection *connection)
{
    bool is_sending = connection->pcb && connection->pcb->snd_buf < TCP_SND_BUF;
    sending_count += is_sending - connection->is_sending;
    connection->is_sending = is_sending;
}

bool carrier_is_sending(void)
{
    return sending_count;
}

bool carrier_notify(void)
{
    for (unsigned left = ready_count; left && ready_count; left--) {
        struct connection *connection = TAILQ_FIRST(&ready);
        int events = events_of(connection);
        /* To the back, where it stays until a call on it finds that its event is over. */
        set_ready(connection, false);
        set_ready(connection, events >= 0);
        if (events >= 0)
            connection->socket->ready(connection->socket, events);
    }
    return ready_count;
}

void carrier_output(void)
{
    for (struct connection *connection; (connection = TAILQ_FIRST(&written));) {
        set_written(connection, false);
        if (connection->postponed_acks && connection->pcb->flags & TF_ACK_DELAY)
            tcp_ack_now(connection->pcb);
        connection->postponed_acks = 0;
        tcp_output(connection->pcb);
        table_review(connection->pcb);
    }
}

static void drop_piece(struct connection *connection)
{
    struct pbuf *piece = connection->unread;
    connection->unread = piece->next;
    if (!connection->unread)
        connection->unread_end = &connection->unread;
    connection->pieces--;
    piece->next = NULL;
    pbuf_free(piece);
}

static ssize_t carrier_read(struct socket *socket, char *data, size_t size)
{
    struct connection *connection = socket->state;
    if (!connection->unread)
        return connection->has_ended ? 0 : connection->pcb ? -EAGAIN : -ECONNRESET;
    size_t total = 0;
    for (struct pbuf *piece; total < size && (piece = connection->unread);) {
        size_t step = MIN(piece->len, size - total);
        memcpy(data + total, piece->payload, step);
        total += step;
        piece->payload = (char *)piece->payload + step;
        piece->len -= step;
        if (!piece->len)
            drop_piece(connection);
    }
    port_bytes_copied += total;
    for (size_t step, left = total; left && connection->pcb && !connection->has_ended; left -= step)
        tcp_recved(connection->pcb, step = MIN(left, UINT16_MAX));
    reconsider(connection);
    return (ssize_t)total;
}

/* Returns how much of it lwIP took. */
static size_t write_part(struct connection *connection, const struct iovec *part,
                         struct socket_loan *loan, bool is_last)
{
    struct tcp_pcb *pcb = connection->pcb;
    size_t size = MIN(part->iov_len, pcb->snd_buf), total = 0;
    uint32_t *end =
        loan && size >= MIN_LENT ? loans_hold(&connection->loans, loan, pcb->snd_lbb) : NULL;
    for (size_t step; (step = MIN(size - total, MAX_WRITE)); total += step) {
        bool has_more = !is_last || total + step < size;
        if (tcp_write(pcb, (char *)part->iov_base + total, step,
                      (end ? 0 : TCP_WRITE_FLAG_COPY) | (has_more ? TCP_WRITE_FLAG_MORE : 0)))
            break;
    }
    if (end)
        *end = pcb->snd_lbb;
    else
        port_bytes_copied += total;
    return total;
}

static ssize_t carrier_write_lent(struct socket *socket, struct iovec *parts,
                                  struct socket_loan *const *loans, size_t count)
{
    struct connection *connection = socket->state;
    if (!connection->pcb || connection->has_ended_writing)
        return -EPIPE;
    if (is_connecting(connection->pcb))
        return 0;
    while (count && !parts[count - 1].iov_len)
        count--;
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        size_t step = write_part(connection, &parts[i], loans ? loans[i] : NULL, i == count - 1);
        total += step;
        if (step < parts[i].iov_len)
            break;
    }
    set_written(connection, true);
    review_sending(connection);
    reconsider(connection);
    return (ssize_t)total;
}

static ssize_t carrier_write(struct socket *socket, struct iovec *parts, size_t count)
{
    return carrier_write_lent(socket, parts, NULL, count);
}

static void carrier_await(struct socket *socket, enum socket_event event)
{
    socket->awaited = event;
    reconsider(socket->state);
}

static void carrier_end_writing(struct socket *socket)
{
    struct connection *connection = socket->state;
    if (!connection->pcb || connection->has_ended_writing || is_connecting(connection->pcb))
        return;
    connection->has_ended_writing = true;
    /* lwIP drops a connection two minutes of ticks after this, if it is still in LAST_ACK. */
    connection->pcb->tmr = tcp_ticks;
    tcp_shutdown(connection->pcb, false, true);
    set_written(connection, true);
}

static void destroy(struct connection *connection)
{
    ev_timer_stop(EV_DEFAULT, &connection->orphan);
    free(connection);
}

static void carrier_close(struct socket *socket)
{
    struct connection *connection = socket->state;
    struct tcp_pcb *pcb = connection->pcb;
    bool resets = connection->resets || connection->unread; /* RFC 2525, 2.17 */
    if (!resets)
        carrier_end_writing(socket);
    while (connection->unread)
        drop_piece(connection);
    connection->socket = NULL;
    reconsider(connection);
    if (!pcb)
        destroy(connection);
    else if (resets || is_connecting(pcb))
        tcp_abort(pcb);
    else if (pcb->state != TIME_WAIT)
        ev_timer_again(EV_DEFAULT, &connection->orphan);
}

static void carrier_reset_on_close(struct socket *socket)
{
    ((struct connection *)socket->state)->resets = true;
}

static const struct socket_carrier carrier = {
    .await = carrier_await,
    .read = carrier_read,
    .write = carrier_write,
    .write_lent = carrier_write_lent,
    .end_writing = carrier_end_writing,
    .close = carrier_close,
    .reset_on_close = carrier_reset_on_close,
};

static void on_orphan_stalled(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    tcp_abort(((struct connection *)timer->data)->pcb);
}

/* However it ended, lwIP has freed its segments by now. */
static void on_freed(uint8_t slot, void *data)
{
    (void)slot;
    struct connection *connection = data;
    connection->pcb = NULL;
    loans_release_all(&connection->loans);
    review_sending(connection);
    set_written(connection, false);
    if (connection->socket)
        reconsider(connection);
    else
        destroy(connection);
}

/* lwIP would acknowledge every second segment of a batch, and a frame costs as much as any. */
static void postpone_ack(struct connection *connection, struct tcp_pcb *pcb)
{
    if (!(pcb->flags & TF_ACK_NOW) || pcb->ooseq || pcb->state != ESTABLISHED ||
        ++connection->postponed_acks % MAX_UNACKNOWLEDGED == 0)
        return;
    tcp_clear_flags(pcb, TF_ACK_NOW);
    tcp_set_flags(pcb, TF_ACK_DELAY);
    set_written(connection, true);
}

static err_t on_received(void *data, struct tcp_pcb *pcb, struct pbuf *pieces, err_t error)
{
    (void)error;
    struct connection *connection = data;
    if (pieces && !connection->socket) {
        pbuf_free(pieces);
        tcp_abort(pcb);
        return ERR_ABRT;
    }
    if (pieces && connection->pieces >= MAX_PIECES)
        return ERR_MEM; /* lwIP offers them again, and takes no more until then */
    connection->has_ended |= !pieces;
    postpone_ack(connection, pcb);
    for (*connection->unread_end = pieces; pieces; pieces = pieces->next) {
        connection->unread_end = &pieces->next;
        connection->pieces++;
    }
    reconsider(connection);
    return ERR_OK;
}

/* A segment that is acknowledged in part is sent again in full, so `lastack` would not do. */
static uint32_t oldest_kept(const struct tcp_pcb *pcb)
{
    uint32_t unsent = pcb->unsent ? lwip_ntohl(pcb->unsent->tcphdr->seqno) : pcb->snd_lbb;
    uint32_t unacked = pcb->unacked ? lwip_ntohl(pcb->unacked->tcphdr->seqno) : pcb->snd_lbb;
    return TCP_SEQ_LT(unsent, unacked) ? unsent : unacked;
}

static err_t on_acknowledged(void *data, struct tcp_pcb *pcb, uint16_t size)
{
    (void)size;
    struct connection *connection = data;
    loans_release_before(&connection->loans, oldest_kept(pcb));
    review_sending(connection);
    if (ev_is_active(&connection->orphan))
        ev_timer_again(EV_DEFAULT, &connection->orphan);
    reconsider(connection);
    return ERR_OK;
}

static void adopt(struct connection *connection, struct socket *socket, struct tcp_pcb *pcb,
                  enum socket_event awaited)
{
    static const struct tcp_ext_arg_callbacks callbacks = {.destroy = on_freed};
    *connection = (struct connection){
        .socket = socket,
        .pcb = pcb,
        .unread_end = &connection->unread,
        .loans = STAILQ_HEAD_INITIALIZER(connection->loans),
    };
    ev_timer_init(&connection->orphan, on_orphan_stalled, 0, ORPHAN_SECONDS);
    connection->orphan.data = connection;
    socket->carrier = &carrier;
    socket->state = connection;
    socket->awaited = awaited;
    socket->rereads_loans = !port_device.makes_checksums;
    ip4addr_ntoa_r(&pcb->remote_ip, socket->peer, sizeof socket->peer);
    tcp_nagle_disable(pcb);
    tcp_arg(pcb, connection);
    tcp_recv(pcb, on_received);
    tcp_sent(pcb, on_acknowledged);
    tcp_ext_arg_set(pcb, CARRIER_SLOT, connection);
    tcp_ext_arg_set_callbacks(pcb, CARRIER_SLOT, &callbacks);
}

static err_t on_client(void *data, struct tcp_pcb *pcb, err_t error)
{
    struct listener *listener = data;
    struct connection *connection = error ? NULL : malloc(sizeof *connection);
    struct socket *socket = connection ? listener->factory(listener->context) : NULL;
    if (!socket) {
        free(connection);
        return ERR_MEM;
    }
    table_establish(pcb);
    adopt(connection, socket, pcb, SOCKET_READABLE);
    return ERR_OK;
}

int carrier_listen(uint16_t port, socket_factory *factory, void *context)
{
    struct listener *listener = malloc(sizeof *listener);
    struct tcp_pcb *bound = listener ? tcp_new() : NULL;
    err_t error = bound ? tcp_bind(bound, IP4_ADDR_ANY, port) : ERR_MEM;
    struct tcp_pcb *pcb = error ? NULL : tcp_listen(bound);
    if (!pcb) {
        if (bound)
            tcp_abort(bound);
        free(listener);
        return error == ERR_USE ? -EADDRINUSE : -ENOMEM;
    }
    *listener = (struct listener){factory, context};
    tcp_arg(pcb, listener);
    tcp_accept(pcb, on_client);
    table_listen(pcb);
    return 0;
}

static err_t on_connected(void *connection, struct tcp_pcb *pcb, err_t error)
{
    (void)error;
    table_establish(pcb);
    reconsider(connection);
    return ERR_OK;
}

int carrier_connect(struct socket *socket, struct in_addr address, uint16_t port)
{
    struct connection *connection = malloc(sizeof *connection);
    struct tcp_pcb *pcb = connection ? tcp_new() : NULL;
    err_t error = pcb ? table_connect(pcb, address.s_addr, port, on_connected) : ERR_MEM;
    if (error) {
        if (pcb)
            tcp_abort(pcb);
        free(connection);
        return error == ERR_MEM ? -ENOMEM : -EADDRNOTAVAIL;
    }
    adopt(connection, socket, pcb, SOCKET_WRITABLE);
    return 0;
}
