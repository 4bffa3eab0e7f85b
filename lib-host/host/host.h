/* Small services of the host that the command line and the agent both use. */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <sys/un.h>

/* These end the process when memory runs out: their sizes never come from a client or a guest. */
void *host_calloc(size_t count, size_t size);
/* An array of `count` items, with room for one more. */
void *host_grow(void *items, size_t count, size_t size);
char *host_format(const char *format, ...) __attribute__((format(printf, 1, 2)));
char *host_format_list(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));

/* Writes it all. Returns 0 or -errno. */
int host_write(int fd, const void *data, size_t size);

/* The path of a file installed beside the running `sure`, such as "libsure.a". Caller frees. */
char *host_support_file(const char *name);

/*
 * Call it before any thread starts. From then on, Linux stops the process for about 10 ms each time
 * that its table of descriptors doubles.
 */
void host_widen_descriptor_table(void);

/* The address of a socket in an open folder, however long the folder's own path is. */
struct sockaddr_un host_socket_address(int folder, const char *name);
