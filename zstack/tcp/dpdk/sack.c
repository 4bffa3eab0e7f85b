#include "tcp/dpdk/sack.h"

#include <lwip/priv/tcp_priv.h>
#include <stdbool.h>
#include <string.h>

#define OPTION_SACK 5
#define REORDERING 3U /* segments that may overtake one before it counts as lost */

static struct {
    const struct tcp_pcb *pcb;
    uint32_t ack, end; /* of the newest block */
} noted;

int sack_note(const struct tcp_pcb *pcb, const struct tcp_hdr *header, unsigned size)
{
    /* Timestamps are off, so it is the only option. */
    const uint8_t *option = (const uint8_t *)(header + 1), *end = option + size;
    while (option < end && *option == LWIP_TCP_OPT_NOP)
        option++;
    uint32_t block[2];
    noted.pcb = NULL;
    if ((size_t)(end - option) >= 2 + sizeof block && *option == OPTION_SACK) {
        memcpy(block, option + 2, sizeof block);
        noted.pcb = pcb;
        noted.ack = header->ackno; /* which lwIP has turned already */
        noted.end = lwip_ntohl(block[1]);
    }
    return ERR_OK;
}

void sack_repair(struct tcp_pcb *pcb)
{
    bool has_hole = noted.pcb == pcb && noted.ack == pcb->lastack &&
                    TCP_SEQ_BETWEEN(noted.end, pcb->lastack + 1, pcb->snd_nxt);
    noted.pcb = NULL;
    if (!has_hole || !pcb->unacked || pcb->flags & (TF_INFR | TF_RTO))
        return;
    /* RFC 6675; or RFC 5827, if no more is in flight that could tell. */
    if (noted.end - pcb->lastack > REORDERING * pcb->mss || noted.end == pcb->snd_nxt) {
        tcp_rexmit_fast(pcb);
        tcp_output(pcb);
    }
}
