#include "node/backend/ivshmem.h"

#include "host/channel.h"
#include "qemu/firmware.h"

#include <fcntl.h>
#include <linux/sockios.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

#define PROTOCOL_VERSION 0
#define MEMORY_FOLLOWS (-1)
#define LOOK_SECONDS 0.001

_Static_assert(offsetof(struct sure_seat, introduced) == FIRMWARE_INTRODUCED,
               "the firmware agrees");

static int send_word(const struct ivshmem *server, int64_t word, const int *fd)
{
    return channel_send(server->socket, &word, sizeof word, fd, fd != NULL);
}

/*
 * QEMU drops a doorbell to a seat that it has not heard of yet, and says nothing when it has. So
 * once it has read all that was sent, the agent rings each new seat in its stead.
 */
static void advance(struct ivshmem *server)
{
    const struct cell *cells = server->member->domain->cells;
    int unread;
    if (ioctl(server->socket, SIOCOUTQ, &unread) == 0 && !unread)
        for (; server->confirmed < server->sent; server->confirmed++)
            eventfd_write(cells[server->known[server->confirmed]].doorbell, 1);
    if (server->confirmed)
        atomic_store(&domain_seat(server->member)->introduced, true);

    for (; server->sent < server->count; server->sent++) {
        uint16_t seat = server->known[server->sent];
        if (send_word(server, seat, &cells[seat].doorbell))
            break;
    }
    if (server->confirmed < server->count)
        ev_timer_again(EV_DEFAULT, &server->progress);
    else
        ivshmem_stop(server);
}

static void on_progress(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    advance(timer->data);
}

void ivshmem_init(struct ivshmem *server, const struct member *member)
{
    *server = (struct ivshmem){.member = member, .socket = -1};
    ev_timer_init(&server->progress, on_progress, 0, LOOK_SECONDS);
    server->progress.data = server;
    ivshmem_meet(server, SURE_AGENT_SEAT);
    ivshmem_meet(server, member->seat);
}

int ivshmem_greet(struct ivshmem *server, int socket)
{
    server->socket = socket;
    if (fcntl(socket, F_SETFL, O_NONBLOCK) < 0)
        return -errno;
    int error = send_word(server, PROTOCOL_VERSION, NULL);
    if (!error)
        error = send_word(server, server->member->seat, NULL);
    if (!error)
        error = send_word(server, MEMORY_FOLLOWS, &server->member->domain->pool_file);
    if (!error)
        advance(server);
    return error;
}

void ivshmem_meet(struct ivshmem *server, uint32_t seat)
{
    if (server->is_known[seat])
        return;
    server->is_known[seat] = true;
    server->known[server->count++] = seat;
    if (server->socket >= 0)
        advance(server);
}

void ivshmem_stop(struct ivshmem *server)
{
    ev_timer_stop(EV_DEFAULT, &server->progress);
}
