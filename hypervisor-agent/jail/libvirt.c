/* Fits the command line that libvirt gives its <emulator> to the jail. */
#include "jail/qemu.h"

#include <err.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define POOL_CHARDEV "socket,id=charshmem0,"
#define POOL_BY_PATH POOL_CHARDEV "path="

static bool is_option(char *const *word, const char *option, const char *start_of_value)
{
    return !strcmp(word[0], option) && word[1] &&
           !strncmp(word[1], start_of_value, strlen(start_of_value));
}

/* libvirt has no way to hand this socket over, and QEMU may not make one. */
static char *connect_to_pool(const char *path)
{
    static char chardev[sizeof POOL_CHARDEV + 16];
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        err(1, "cannot connect to %s", path);
    snprintf(chardev, sizeof chardev, POOL_CHARDEV "fd=%d", fd);
    return chardev;
}

/* QEMU's own filter would add nothing to ours, and the key is for secrets that no domain has. */
static bool is_needless(char *const *word)
{
    return is_option(word, "-sandbox", "") ||
           is_option(word, "-object", "{\"qom-type\":\"secret\",\"id\":\"masterKey0\"") ||
           is_option(word, "-object", "secret,id=masterKey0");
}

struct qemu_jail jail_adapt_to_libvirt(char **command)
{
    struct qemu_jail jail = {.has_libvirt = true};
    command[0] = QEMU_PROGRAM;
    for (char **word = command; *word; word++) {
        /* With no machine there is no guest: libvirt is asking what QEMU can do. */
        if (is_option(word, "-machine", "none,")) {
            execv(command[0], command);
            err(1, "cannot run %s", command[0]);
        }
    }

    char **kept = command;
    for (char **word = command; *word; word++) {
        jail.uses_kvm |= is_option(word, "-accel", "kvm");
        if (is_option(word, "-chardev", POOL_BY_PATH)) {
            char *path = word[1] + strlen(POOL_BY_PATH);
            word[1] = connect_to_pool(path);
            jail.folder = dirname(path);
        }
        if (is_needless(word))
            word++;
        else
            *kept++ = *word;
    }
    *kept = NULL;
    return jail;
}
