/* The agent holds the listening sockets, so that clients only wait while a gateway restarts. */
#include "node/agent.h"

#include "app/text.h"
#include "host/host.h"
#include "node/gateway/stack.h"

#include <netdb.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define BACKLOG 65535 /* the kernel lowers it to its own limit */

static bool serve(int fd, const struct sockaddr *address, socklen_t size)
{
    return setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
           bind(fd, address, size) == 0 && listen(fd, BACKLOG) == 0;
}

/* A socket that is bound but does not listen tells the gateway to use its user-space stack. */
static bool reserve(int fd, const struct sockaddr *address, socklen_t size)
{
    return setsockopt(fd, IPPROTO_IP, IP_FREEBIND, &(int){1}, sizeof(int)) == 0 &&
           bind(fd, address, size) == 0;
}

static int listen_at(const struct sockaddr *address, socklen_t size)
{
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;
    if (stack_takes(address) ? reserve(fd, address, size) : serve(fd, address, size))
        return fd;
    int error = -errno;
    close(fd);
    return error;
}

int listen_on_network(const char *option, const char *host, const char *port)
{
    struct addrinfo *found;
    struct addrinfo wanted = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int error = getaddrinfo(host, port, &wanted, &found);
    int fd = error ? -1 : listen_at(found->ai_addr, found->ai_addrlen);
    if (!error)
        freeaddrinfo(found);
    if (fd >= 0)
        return fd;
    text_complain("cannot listen on %s port %s: %s; choose another address with %s", host, port,
                  error ? gai_strerror(error) : strerror(-fd), option);
    return -1;
}

int listen_in_folder(int folder, const char *name)
{
    struct sockaddr_un address = host_socket_address(folder, name);
    unlinkat(folder, name, 0);
    mode_t mask = umask(S_IRWXG | S_IRWXO);
    int fd = listen_at((struct sockaddr *)&address, sizeof address);
    umask(mask);
    if (fd >= 0)
        return fd;
    text_complain("cannot make %s in the state folder: %s; choose another with --state", name,
                  strerror(-fd));
    return -1;
}

void listen_address(int listener, char host[NI_MAXHOST], char port[NI_MAXSERV])
{
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    host[0] = port[0] = 0;
    if (getsockname(listener, (struct sockaddr *)&address, &size) == 0)
        getnameinfo((struct sockaddr *)&address, size, host, NI_MAXHOST, port, NI_MAXSERV,
                    NI_NUMERICHOST | NI_NUMERICSERV);
}

char *listen_url(const char *scheme, int listener)
{
    char host[NI_MAXHOST], port[NI_MAXSERV];
    listen_address(listener, host, port);
    return strchr(host, ':') ? host_format("%s://[%s]:%s", scheme, host, port)
                             : host_format("%s://%s:%s", scheme, host, port);
}
