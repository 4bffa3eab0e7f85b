#include "host/channel.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

union rights {
    struct cmsghdr header;
    char space[CMSG_SPACE(CHANNEL_MAX_FDS * sizeof(int))];
};

int channel_send(int channel, const void *message, size_t size, const int *fds, size_t fd_count)
{
    union rights rights = {.space = {0}};
    struct iovec data = {(void *)message, size};
    struct msghdr packet = {.msg_iov = &data, .msg_iovlen = 1};
    if (fd_count) {
        packet.msg_control = &rights;
        packet.msg_controllen = CMSG_SPACE(fd_count * sizeof(int));
        rights.header.cmsg_len = CMSG_LEN(fd_count * sizeof(int));
        rights.header.cmsg_level = SOL_SOCKET;
        rights.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&rights.header), fds, fd_count * sizeof(int));
    }
    return TEMP_FAILURE_RETRY(sendmsg(channel, &packet, MSG_NOSIGNAL)) < 0 ? -errno : 0;
}

int channel_receive(int channel, void *message, size_t size, int *fds, size_t fd_count)
{
    union rights rights = {.space = {0}};
    struct iovec data = {message, size};
    /* The kernel closes any descriptors that there is no room for. */
    struct msghdr packet = {
        .msg_iov = &data,
        .msg_iovlen = 1,
        .msg_control = &rights,
        .msg_controllen = fd_count ? CMSG_LEN(fd_count * sizeof(int)) : 0,
    };
    for (size_t i = 0; i < fd_count; i++)
        fds[i] = -1;

    ssize_t length = TEMP_FAILURE_RETRY(recvmsg(channel, &packet, MSG_CMSG_CLOEXEC | MSG_TRUNC));
    if (length <= 0)
        return length ? -errno : -EPIPE;
    if (fd_count && packet.msg_controllen && rights.header.cmsg_type == SCM_RIGHTS)
        memcpy(fds, CMSG_DATA(&rights.header), rights.header.cmsg_len - CMSG_LEN(0));
    return (size_t)length == size ? 0 : -EPROTO;
}

bool channel_peer_is_owner(int socket)
{
    struct ucred peer;
    return !getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) &&
           (peer.uid == geteuid() || peer.uid == 0);
}
