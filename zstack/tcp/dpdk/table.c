#include "tcp/dpdk/table.h"

#include "tcp/dpdk/sack.h"

#include <ev.h>
#include <lwip/etharp.h>
#include <lwip/priv/tcp_priv.h>
#include <netif/ethernet.h>
#include <openssl/sha.h>
#include <stdbool.h>
#include <sys/param.h>
#include <sys/queue.h>

#define BUCKET_BITS 16
#define MAX_CONNECTIONS 131072
#define TIME_WAIT_SECONDS 60
#define FIRST_PORT 1024
#define PORT_TRIES 16
#define MIN_MSS 256 /* less would let a peer multiply what a reply costs */
#define FIRST_TIMEOUT (1000 / TCP_SLOW_INTERVAL) /* RFC 6298, in ticks */
#define MIN_VARIANCE (200 / TCP_SLOW_INTERVAL)

/* The oldest makes way for the newest, so a flood of SYNs takes no more memory than this. */
struct queue {
    TAILQ_HEAD(, entry) entries;
    unsigned count, limit;
};

struct entry {
    struct tcp_pcb *pcb;
    uint64_t key;
    LIST_ENTRY(entry) in_bucket, in_timed;
    TAILQ_ENTRY(entry) in_queue;
    struct queue *queue;
    ev_tstamp since; /* it was added, or joined its queue */
    uint16_t mss;    /* 0 during the handshake */
    bool is_timed;
};

static struct queue half_open = {TAILQ_HEAD_INITIALIZER(half_open.entries), .limit = 8192};
static struct queue time_wait = {TAILQ_HEAD_INITIALIZER(time_wait.entries), .limit = 32768};
static LIST_HEAD(bucket, entry) buckets[1 << BUCKET_BITS], timed;
static unsigned entry_count;
static struct entry *receiving; /* the one that table_input is about, while it lasts */
static ev_timer tick, second;
static struct {
    uint64_t multiplier;
    unsigned char sequence[32];
} secret;

static uint64_t key_of(uint32_t peer, uint16_t peer_port, uint16_t own_port)
{
    return (uint64_t)peer << 32 | (uint32_t)peer_port << 16 | own_port;
}

/* Multiply-shift with a secret multiplier, so that no peer can aim at one bucket. */
static struct bucket *bucket_of(uint64_t key)
{
    return &buckets[key * (secret.multiplier | 1) >> (64 - BUCKET_BITS)];
}

static struct entry *find(uint64_t key)
{
    struct entry *entry = LIST_FIRST(bucket_of(key));
    while (entry && entry->key != key)
        entry = LIST_NEXT(entry, in_bucket);
    return entry;
}

/* RFC 6528: a keyed hash of the two ends, plus a clock that ticks every 4 microseconds. */
uint32_t table_first_sequence_number(uint32_t peer, uint16_t peer_port, uint16_t own_port)
{
    uint64_t key = key_of(peer, peer_port, own_port);
    unsigned char input[sizeof secret.sequence + sizeof key];
    uint32_t hash[SHA256_DIGEST_LENGTH / sizeof(uint32_t)];
    memcpy(mempcpy(input, secret.sequence, sizeof secret.sequence), &key, sizeof key);
    SHA256(input, sizeof input, (unsigned char *)hash);
    return hash[0] + (uint32_t)(uint64_t)(ev_now(EV_DEFAULT) * 250000);
}

static void show(struct tcp_pcb *pcb)
{
    struct tcp_pcb **list = pcb->state == TIME_WAIT ? &tcp_tw_pcbs : &tcp_active_pcbs;
    pcb->next = *list;
    *list = pcb;
}

static void hide_all(void)
{
    tcp_active_pcbs = tcp_tw_pcbs = NULL;
}

static void set_queue(struct entry *entry, struct queue *queue)
{
    if (entry->queue == queue)
        return;
    if (entry->queue) {
        TAILQ_REMOVE(&entry->queue->entries, entry, in_queue);
        entry->queue->count--;
    }
    entry->queue = queue;
    if (!queue)
        return;
    entry->since = ev_now(EV_DEFAULT);
    TAILQ_INSERT_TAIL(&queue->entries, entry, in_queue);
    if (++queue->count > queue->limit)
        tcp_abandon(TAILQ_FIRST(&queue->entries)->pcb, false);
}

static void set_timed(struct entry *entry, bool is_timed)
{
    if (is_timed && !entry->is_timed)
        LIST_INSERT_HEAD(&timed, entry, in_timed);
    else if (!is_timed && entry->is_timed)
        LIST_REMOVE(entry, in_timed);
    entry->is_timed = is_timed;
    if (is_timed && !ev_is_active(&tick))
        ev_timer_again(EV_DEFAULT, &tick);
}

static void review(struct entry *entry)
{
    struct tcp_pcb *pcb = entry->pcb;
    set_timed(entry, pcb->unsent || pcb->unacked || pcb->ooseq || pcb->refused_data ||
                         pcb->flags & (TF_ACK_DELAY | TF_CLOSEPEND));
    bool is_half_open = pcb->state == SYN_RCVD && pcb->listener;
    set_queue(entry, is_half_open ? &half_open : pcb->state == TIME_WAIT ? &time_wait : NULL);
}

void table_review(struct tcp_pcb *pcb)
{
    review(tcp_ext_arg_get(pcb, TABLE_SLOT));
}

static void on_freed(uint8_t slot, void *data)
{
    (void)slot;
    struct entry *entry = data;
    if (receiving == entry)
        receiving = NULL;
    set_queue(entry, NULL);
    set_timed(entry, false);
    LIST_REMOVE(entry, in_bucket);
    entry_count--;
    free(entry);
}

static struct entry *add(struct tcp_pcb *pcb, uint64_t key)
{
    static const struct tcp_ext_arg_callbacks callbacks = {.destroy = on_freed};
    struct entry *entry = entry_count < MAX_CONNECTIONS ? malloc(sizeof *entry) : NULL;
    if (!entry)
        return NULL;
    *entry = (struct entry){.pcb = pcb, .key = key, .since = ev_now(EV_DEFAULT)};
    LIST_INSERT_HEAD(bucket_of(key), entry, in_bucket);
    entry_count++;
    tcp_ext_arg_set(pcb, TABLE_SLOT, entry);
    tcp_ext_arg_set_callbacks(pcb, TABLE_SLOT, &callbacks);
    pcb->rto = pcb->sv = FIRST_TIMEOUT;
    return entry;
}

static err_t on_syn(uint8_t slot, struct tcp_pcb_listen *listener, struct tcp_pcb *pcb)
{
    (void)slot, (void)listener;
    receiving = add(pcb, key_of(pcb->remote_ip.addr, pcb->remote_port, pcb->local_port));
    return receiving ? ERR_OK : ERR_MEM;
}

void table_listen(struct tcp_pcb *listener)
{
    static const struct tcp_ext_arg_callbacks callbacks = {.passive_open = on_syn};
    tcp_ext_arg_set_callbacks(listener, TABLE_SLOT, &callbacks);
}

err_t table_connect(struct tcp_pcb *pcb, uint32_t peer, uint16_t port, tcp_connected_fn connected)
{
    for (int i = 0; i < PORT_TRIES; i++) {
        uint16_t own_port = FIRST_PORT + arc4random_uniform(UINT16_MAX - FIRST_PORT);
        uint64_t key = key_of(peer, port, own_port);
        if (find(key))
            continue;
        struct entry *entry = add(pcb, key);
        if (!entry)
            return ERR_MEM;
        pcb->local_port = own_port;
        err_t error = tcp_connect(pcb, &(ip_addr_t){peer}, port, connected);
        hide_all();
        review(entry);
        return error;
    }
    return ERR_USE;
}

void table_establish(struct tcp_pcb *pcb)
{
    struct entry *entry = tcp_ext_arg_get(pcb, TABLE_SLOT);
    /* lwIP does not time the handshake, and would take many round trips to come down from 1 s. */
    double seconds = MIN(MAX(ev_now(EV_DEFAULT) - entry->since, 0), 1);
    int ticks = (int)(seconds * 1000) / TCP_SLOW_INTERVAL;
    pcb->sa = (int16_t)(ticks * 8);
    pcb->sv = (int16_t)MAX(2 * ticks, MIN_VARIANCE);
    pcb->rto = (int16_t)(ticks + pcb->sv);
    /* tcp_write asserts that segments never shrink, yet sizes them by what the peer says. */
    entry->mss = pcb->mss = MIN(MAX(pcb->mss, MIN_MSS), netif_default->mtu - IP_HLEN - TCP_HLEN);
    pcb->snd_wnd_max = MAX(pcb->snd_wnd_max, 2U * pcb->mss);
}

/* Reads only enough to pick a connection. lwIP checks the frame, and that it is for that one. */
static struct entry *addressee(const struct pbuf *frame)
{
    const struct eth_hdr *ethernet = frame->payload;
    const struct ip_hdr *ip = (const void *)(ethernet + 1);
    if (frame->len < SIZEOF_ETH_HDR + IP_HLEN || ethernet->type != PP_HTONS(ETHTYPE_IP) ||
        IPH_PROTO(ip) != IP_PROTO_TCP || frame->len < SIZEOF_ETH_HDR + IPH_HL_BYTES(ip) + TCP_HLEN)
        return NULL;
    const struct tcp_hdr *tcp = (const void *)((const char *)ip + IPH_HL_BYTES(ip));
    struct entry *entry = find(key_of(ip->src.addr, lwip_ntohs(tcp->src), lwip_ntohs(tcp->dest)));

    /* RFC 1122, 4.2.2.13, which lwIP lacks: a client may use its port again at once. */
    if (entry && entry->pcb->state == TIME_WAIT && TCPH_FLAGS(tcp) == TCP_SYN &&
        TCP_SEQ_GT(lwip_ntohl(tcp->seqno), entry->pcb->rcv_nxt)) {
        tcp_abort(entry->pcb);
        return NULL;
    }
    return entry;
}

void table_input(struct pbuf *frame, struct netif *interface)
{
    receiving = addressee(frame);
    if (receiving)
        show(receiving->pcb);
    ethernet_input(frame, interface);
    hide_all();
    if (!receiving)
        return;
    if (receiving->mss) /* lwIP heeds the option in any segment, not only in a SYN */
        receiving->pcb->mss = receiving->mss;
    sack_repair(receiving->pcb);
    review(receiving);
}

static void on_tick(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct entry *entry, *next;
    LIST_FOREACH (entry, &timed, in_timed)
        show(entry->pcb);
    tcp_tmr();
    hide_all();
    /* No tick moves one into a queue, so no review here ends another. */
    for (entry = LIST_FIRST(&timed); entry; entry = next) {
        next = LIST_NEXT(entry, in_timed);
        review(entry);
    }
    if (LIST_EMPTY(&timed))
        ev_timer_stop(loop, timer);
}

static void on_second(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)timer, (void)events;
    etharp_tmr();
    for (struct entry *oldest; (oldest = TAILQ_FIRST(&time_wait.entries)) &&
                               oldest->since + TIME_WAIT_SECONDS < ev_now(loop);)
        tcp_abort(oldest->pcb);
}

/* lwIP calls this as it lists a connection. `review` knows better. */
void tcp_timer_needed(void)
{
}

void table_open(void)
{
    arc4random_buf(&secret, sizeof secret);
    ev_timer_init(&tick, on_tick, 0, TCP_TMR_INTERVAL / 1000.0);
    ev_timer_init(&second, on_second, 1, 1);
    ev_timer_start(EV_DEFAULT, &second);
}
