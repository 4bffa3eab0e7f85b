/* The agent as the ivshmem server of one QEMU (docs/specs/ivshmem-spec in QEMU's source). */
#pragma once

#include "node/domain.h"

struct ivshmem {
    const struct member *member;
    int socket; /* a stream, or -1 until QEMU has connected */
    bool is_known[SURE_CELLS];
    uint16_t known[SURE_CELLS];      /* the seats that QEMU is to know, in order */
    uint32_t count, sent, confirmed; /* indexes into `known` */
    ev_timer progress;
};

void ivshmem_init(struct ivshmem *server, const struct member *member);
/* Gives QEMU the pool and its seat. The socket stays the caller's. Returns 0 or -errno. */
int ivshmem_greet(struct ivshmem *server, int socket);
/* Gives QEMU a seat's doorbell, now or as soon as it can. */
void ivshmem_meet(struct ivshmem *server, uint32_t seat);
void ivshmem_stop(struct ivshmem *server);
