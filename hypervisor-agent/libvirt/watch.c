/* Needs a thread, since libvirt waits for QEMU to start, and QEMU for the agent's greeting. */
#include "libvirt/parts.h"

#include <err.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define SOON_SECONDS 5

static pthread_t thread;

static void *watch(void *listener)
{
    struct ucred qemu;
    int fds[KEEPER_FD_COUNT];
    int connection = fds[KEEPER_IVSHMEM_SOCKET] =
        TEMP_FAILURE_RETRY(accept4(*(int *)listener, NULL, NULL, SOCK_CLOEXEC));
    if (connection < 0 ||
        getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &qemu, &(socklen_t){sizeof qemu}) < 0)
        err(1, "cannot accept QEMU's connection");
    int process = fds[KEEPER_QEMU_PIDFD] = pidfd_open(qemu.pid, 0);
    if (process < 0 || pidfd_send_signal(process, 0, NULL, 0) < 0)
        err(1, "QEMU's process is out of reach (the node must run on libvirt's own host)");

    struct pollfd ends[] = {{process, POLLIN, 0}, {CHANNEL_CHILD_FD, POLLIN, 0}};
    if (!channel_send(CHANNEL_CHILD_FD, &qemu.pid, sizeof qemu.pid, fds, KEEPER_FD_COUNT))
        TEMP_FAILURE_RETRY(poll(ends, 2, -1));
    pidfd_send_signal(process, SIGKILL, NULL, 0);
    TEMP_FAILURE_RETRY(poll(ends, 1, -1));
    return NULL;
}

void watch_start(int listener)
{
    static int kept;
    kept = listener;
    if ((errno = pthread_create(&thread, NULL, watch, &kept)))
        err(1, "cannot start a thread");
}

void watch_wait(void)
{
    pthread_join(thread, NULL);
}

bool watch_ends_soon(void)
{
    return !pthread_timedjoin_np(thread, NULL,
                                 &(struct timespec){.tv_sec = time(NULL) + SOON_SECONDS});
}

bool watch_is_dismissed(void)
{
    return poll(&(struct pollfd){CHANNEL_CHILD_FD, POLLIN, 0}, 1, 0) > 0;
}
