#include "host/host.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#define WIDE_TABLE 32768 /* descriptors, at 8 bytes each */

void *host_calloc(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    if (!memory)
        errx(1, "out of memory");
    return memory;
}

void *host_grow(void *items, size_t count, size_t size)
{
    /* It doubles whenever the count reaches a power of two. */
    if (count & (count - 1))
        return items;
    items = reallocarray(items, count ? 2 * count : 1, size);
    if (!items)
        errx(1, "out of memory");
    return items;
}

char *host_format_list(const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        errx(1, "out of memory");
    return text;
}

char *host_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = host_format_list(format, arguments);
    va_end(arguments);
    return text;
}

char *host_support_file(const char *name)
{
    static char *folder;
    if (!folder) {
        char *self = realpath("/proc/self/exe", NULL);
        if (!self)
            err(1, "cannot find the folder that sure is installed in");
        folder = dirname(self);
    }
    return host_format("%s/%s", folder, name);
}

void host_widen_descriptor_table(void)
{
    long allowed = sysconf(_SC_OPEN_MAX);
    int any = open("/dev/null", O_RDONLY | O_CLOEXEC);
    close(fcntl(any, F_DUPFD, (int)MIN(allowed, WIDE_TABLE) - 1));
    close(any);
}

struct sockaddr_un host_socket_address(int folder, const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", folder, name);
    return address;
}

int host_write(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t put = write(fd, (const char *)data + done, size - done);
        if (put < 0)
            return -errno;
        done += put;
    }
    return 0;
}
