/*
 * Preloaded into a gateway. While FILE.hold exists, a sync of FILE makes FILE.held and waits.
 * While FILE.fail exists, it fails. Each adds a byte to FILE.syncs.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static int open_beside(int file, const char *suffix, int flags)
{
    char link[32], path[PATH_MAX] = "", beside[PATH_MAX + 16];
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    if (readlink(link, path, sizeof path - 1) < 0)
        return -1;
    snprintf(beside, sizeof beside, "%s.%s", path, suffix);
    return open(beside, flags, 0600);
}

static bool exists(int file, const char *suffix)
{
    int beside = open_beside(file, suffix, O_RDONLY);
    return beside >= 0 && close(beside) == 0;
}

static bool mark(int file, const char *suffix)
{
    int beside = open_beside(file, suffix, O_WRONLY | O_CREAT | O_APPEND);
    return write(beside, ".", 1) == 1 && close(beside) == 0;
}

int fdatasync(int fildes)
{
    mark(fildes, "syncs");
    if (exists(fildes, "hold"))
        mark(fildes, "held");
    while (exists(fildes, "hold"))
        usleep(1000);
    if (!exists(fildes, "fail"))
        return (int)syscall(SYS_fdatasync, fildes);
    errno = EIO;
    return -1;
}
