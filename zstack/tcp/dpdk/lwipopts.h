/* lwIP as the Z-stack builds it: TCP over IPv4, on one thread, with its memory from malloc. */
#pragma once

#include <stdint.h>

#define NO_SYS 1
#define SYS_LIGHTWEIGHT_PROT 0
#define LWIP_TIMERS 0 /* libev has them */
#define LWIP_NETCONN 0
#define LWIP_SOCKET 0
#define LWIP_UDP 0
#define LWIP_STATS 0
#define IP_REASSEMBLY 0
#define IP_FRAG 0
#define LWIP_SINGLE_NETIF 1

#define MEM_LIBC_MALLOC 1
#define MEMP_MEM_MALLOC 1
#define MEM_ALIGNMENT 8
#define PBUF_POOL_SIZE 0
#define LWIP_SUPPORT_CUSTOM_PBUF 1

#define ARP_TABLE_SIZE 1024
#define LWIP_NETIF_HWADDRHINT 1
#define ARP_QUEUEING 1
#define ARP_QUEUE_LEN 64
/* A packet that waits for ARP may outlast its connection, and so the loan that it points into. */
#define PBUF_NEEDS_COPY(pbuf) 1

#define TCP_MSS 1460
#define LWIP_WND_SCALE 1
#define TCP_RCV_SCALE 4
#define TCP_WND (512 * 1024)
#define TCP_WND_UPDATE_THRESHOLD (16 * 1024) /* within the window of a peer that cannot scale */
#define TCP_SND_BUF (512 * 1024)
#define TCP_SND_QUEUELEN 4096
#define TCP_SNDLOWAT (32 * 1024) /* unused, but its default fails lwIP's own checks */
#define TCP_OOSEQ_MAX_PBUFS 512
#define LWIP_TCP_SACK_OUT 1
/* In milliseconds. The shortest retransmission timeout comes to six of these. */
#define TCP_TMR_INTERVAL 25
#define LWIP_TCP_PCB_NUM_EXT_ARGS 2

#define LWIP_CHECKSUM_CTRL_PER_NETIF 1
#define LWIP_CHKSUM port_checksum
uint16_t port_checksum(const void *data, int size);

#define LWIP_HOOK_TCP_ISN(own, own_port, peer, peer_port) \
    table_first_sequence_number((peer)->addr, peer_port, own_port)
uint32_t table_first_sequence_number(uint32_t peer, uint16_t peer_port, uint16_t own_port);

#define LWIP_HOOK_TCP_INPACKET_PCB(pcb, header, size, size_here, rest, data) \
    sack_note(pcb, header, size_here)
struct tcp_pcb;
struct tcp_hdr;
int sack_note(const struct tcp_pcb *pcb, const struct tcp_hdr *header, unsigned size);
