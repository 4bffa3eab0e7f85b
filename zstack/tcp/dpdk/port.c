#include "tcp/dpdk/port.h"

#include "tcp/dpdk/loop.h"
#include "tcp/dpdk/table.h"

#include <lwip/etharp.h>
#include <lwip/init.h>
#include <netif/ethernet.h>
#include <rte_ethdev.h>
#include <rte_ip.h>
#include <rte_tcp.h>

#define BATCH 128
/* Past this, frames are copied to the heap, so that slow readers cannot starve the port. */
#define MAX_HELD (DEVICE_BUFFERS / 3)

struct device port_device;
uint64_t port_bytes_copied;

static struct netif interface;
static struct rte_mbuf *unsent[BATCH];
static unsigned unsent_count, held_count;

uint16_t port_checksum(const void *data, int size)
{
    return rte_raw_cksum(data, size);
}

void port_flush(void)
{
    unsigned sent = 0;
    for (unsigned step = 1; step && sent < unsent_count; sent += step)
        step = rte_eth_tx_burst(DEVICE_PORT, 0, unsent + sent, unsent_count - sent);
    rte_pktmbuf_free_bulk(unsent + sent, unsent_count - sent); /* as a full queue would */
    unsent_count = 0;
}

static void on_detached(void *address, void *unused)
{
    (void)address, (void)unused;
}

static bool append(struct rte_mbuf *frame, const struct pbuf *part)
{
    /* Its count never falls to 0: the carrier keeps the memory until after the next flush. */
    static struct rte_mbuf_ext_shared_info lent = {.free_cb = on_detached, .refcnt = 1};
    bool refers = port_device.reads_any_memory && part->type_internal == (uint8_t)PBUF_ROM;
    if (refers || RTE_MBUF_HAS_EXTBUF(rte_pktmbuf_lastseg(frame))) {
        struct rte_mbuf *segment = rte_pktmbuf_alloc(port_device.buffers);
        if (!segment || rte_pktmbuf_chain(frame, segment)) {
            rte_pktmbuf_free(segment);
            return false;
        }
        if (refers) {
            rte_mbuf_ext_refcnt_update(&lent, 1);
            rte_pktmbuf_attach_extbuf(segment, part->payload, RTE_BAD_IOVA, part->len, &lent);
        }
    }
    char *room = rte_pktmbuf_append(frame, part->len);
    if (room && !refers) {
        memcpy(room, part->payload, part->len);
        port_bytes_copied += part->len;
    }
    return room;
}

/* Of a frame that lwIP made, whose headers are in its first segment; NULL if it is not IPv4. */
static struct rte_ipv4_hdr *ip_header(struct rte_mbuf *frame)
{
    struct rte_ether_hdr *ethernet = rte_pktmbuf_mtod(frame, struct rte_ether_hdr *);
    return ethernet->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4) ? (void *)(ethernet + 1) : NULL;
}

static void ask_for_checksums(struct rte_mbuf *frame)
{
    struct rte_ipv4_hdr *ip = ip_header(frame);
    if (!ip)
        return;
    frame->l2_len = RTE_ETHER_HDR_LEN;
    frame->l3_len = rte_ipv4_hdr_len(ip);
    frame->ol_flags |= RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IP_CKSUM;
    ip->hdr_checksum = 0;
    if (ip->next_proto_id != IPPROTO_TCP)
        return;
    frame->ol_flags |= RTE_MBUF_F_TX_TCP_CKSUM;
    struct rte_tcp_hdr *tcp = (void *)((char *)ip + frame->l3_len);
    tcp->cksum = rte_ipv4_phdr_cksum(ip, frame->ol_flags);
}

/* A frame that finds no buffer is lost, and TCP sends it again. */
static err_t send_frame(struct netif *unused, struct pbuf *parts)
{
    (void)unused;
    struct rte_mbuf *frame = rte_pktmbuf_alloc(port_device.buffers);
    if (!frame)
        return ERR_OK;
    for (const struct pbuf *part = parts; part; part = part->next) {
        if (!append(frame, part)) {
            rte_pktmbuf_free(frame);
            return ERR_OK;
        }
    }
    if (port_device.makes_checksums)
        ask_for_checksums(frame);
    unsent[unsent_count++] = frame;
    if (unsent_count == BATCH)
        port_flush();
    else
        loop_flush_soon();
    return ERR_OK;
}

/* A received frame's pbuf lies in its mbuf's private area, which follows the mbuf. */
static void release_frame(struct pbuf *pbuf)
{
    held_count--;
    rte_pktmbuf_free((struct rte_mbuf *)pbuf - 1);
}

static struct pbuf *take_frame(struct rte_mbuf *frame)
{
    void *data = rte_pktmbuf_mtod(frame, void *);
    uint16_t size = frame->data_len;
    if (held_count < MAX_HELD) {
        struct pbuf_custom *custom = (struct pbuf_custom *)(frame + 1);
        custom->custom_free_function = release_frame;
        held_count++;
        return pbuf_alloced_custom(PBUF_RAW, size, PBUF_REF, custom, data, size);
    }
    struct pbuf *copy = pbuf_alloc(PBUF_RAW, size, PBUF_RAM);
    if (copy)
        memcpy(copy->payload, data, size);
    port_bytes_copied += size;
    rte_pktmbuf_free(frame);
    return copy;
}

/* lwIP checks and makes those that the device has not and will not. */
static void choose_checksums(uint64_t received_flags)
{
    uint16_t wanted = NETIF_CHECKSUM_ENABLE_ALL;
    if (port_device.makes_checksums)
        wanted &= ~(NETIF_CHECKSUM_GEN_IP | NETIF_CHECKSUM_GEN_TCP);
    if ((received_flags & RTE_MBUF_F_RX_IP_CKSUM_MASK) == RTE_MBUF_F_RX_IP_CKSUM_GOOD)
        wanted &= ~NETIF_CHECKSUM_CHECK_IP;
    if ((received_flags & RTE_MBUF_F_RX_L4_CKSUM_MASK) == RTE_MBUF_F_RX_L4_CKSUM_GOOD)
        wanted &= ~NETIF_CHECKSUM_CHECK_TCP;
    NETIF_SET_CHECKSUM_CTRL(&interface, wanted);
}

unsigned port_receive(void)
{
    struct rte_mbuf *frames[BATCH];
    unsigned count = rte_eth_rx_burst(DEVICE_PORT, 0, frames, BATCH);
    for (unsigned i = 0; i < count; i++) {
        choose_checksums(frames[i]->ol_flags);
        struct pbuf *frame = take_frame(frames[i]);
        if (frame)
            table_input(frame, &interface);
    }
    return count;
}

static err_t describe(struct netif *netif)
{
    netif->output = etharp_output;
    netif->linkoutput = send_frame;
    netif->mtu = port_device.mtu;
    netif->flags = NETIF_FLAG_BROADCAST | NETIF_FLAG_ETHARP | NETIF_FLAG_LINK_UP;
    netif->hwaddr_len = ETH_HWADDR_LEN;
    memcpy(netif->hwaddr, port_device.mac.addr_bytes, ETH_HWADDR_LEN);
    choose_checksums(0);
    return ERR_OK;
}

const char *port_open(const struct stack_settings *settings)
{
    const char *fault = device_open(&port_device, settings,
                                    RTE_ALIGN(sizeof(struct pbuf_custom), RTE_MBUF_PRIV_ALIGN));
    if (fault)
        return fault;
    lwip_init();
    netif_add(&interface, &(ip4_addr_t){settings->address.s_addr},
              &(ip4_addr_t){settings->mask.s_addr}, &(ip4_addr_t){settings->router.s_addr}, NULL,
              describe, ethernet_input);
    netif_set_default(&interface);
    netif_set_up(&interface); /* which announces the address */
    return NULL;
}
