#include "app/files.h"

#include "app/text.h"
#include "host/host.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define OPEN_FOLDERS 8
#define MAX_LINE 4096
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

int files_read(int fd, size_t limit, char **data, size_t *size)
{
    /* Pages that are never written cost nothing, so there is no need to grow. */
    char *buffer = malloc(limit + 1);
    if (!buffer)
        return -ENOMEM;
    size_t filled = 0;
    ssize_t got;
    while ((got = read(fd, buffer + filled, limit + 1 - filled)) > 0)
        filled += got;
    int error = got < 0 ? -errno : filled > limit ? -EFBIG : 0;
    if (error) {
        free(buffer);
        return error;
    }
    buffer[filled] = 0;
    *data = buffer;
    *size = filled;
    return 0;
}

char *files_trim(char *text)
{
    size_t size = strlen(text);
    if (size && text[size - 1] == '\n')
        text[size - 1 - (size > 1 && text[size - 2] == '\r')] = 0;
    return strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) ? text
                                                                   : text + strlen(BYTE_ORDER_MARK);
}

char *files_read_line(const char *option, const char *path)
{
    char *text = NULL;
    size_t size = 0;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    int error = fd < 0 ? -errno : files_read(fd, MAX_LINE, &text, &size);
    if (fd >= 0)
        close(fd);
    char *line = text && strlen(text) == size ? host_format("%s", files_trim(text)) : NULL;
    if (!line)
        text_complain("cannot use %s %s: %s; name a file with one line of text", option, path,
                      error ? strerror(-error) : "it holds a NUL");
    free(text);
    return line;
}

int files_sync(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    int error = fd < 0 || fsync(fd) < 0 ? -errno : 0;
    if (fd >= 0)
        close(fd);
    return error;
}

bool files_are_same(const char *a, const char *b)
{
    static char blocks[2][64 * 1024];
    int flags = O_RDONLY | O_NONBLOCK | O_CLOEXEC, fds[] = {open(a, flags), open(b, flags)};
    struct stat one, other;
    bool same = fds[0] >= 0 && fds[1] >= 0 && !fstat(fds[0], &one) && !fstat(fds[1], &other) &&
                S_ISREG(one.st_mode) && S_ISREG(other.st_mode) && one.st_size == other.st_size;
    for (off_t left = same ? one.st_size : 0; same && left > 0;) {
        ssize_t got = read(fds[0], blocks[0], sizeof *blocks);
        same = got > 0 && read(fds[1], blocks[1], got) == got && !memcmp(blocks[0], blocks[1], got);
        left -= got;
    }
    for (size_t i = 0; i < 2; i++)
        if (fds[i] >= 0)
            close(fds[i]);
    return same;
}

int files_seal(int memfd)
{
    int seals = F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;
    return fcntl(memfd, F_ADD_SEALS, seals) ? -errno : 0;
}

int files_make_folder(const char *path, mode_t mode)
{
    int error;
    size_t length = 0;
    do {
        length += strspn(path + length, "/");
        length += strcspn(path + length, "/");
        char *prefix = host_format("%.*s", (int)length, path);
        error = mkdir(prefix, mode) && errno != EEXIST ? -errno : 0;
        free(prefix);
    } while (!error && path[length]);
    return error;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

int files_remove_folder(const char *path)
{
    return nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS) ? -errno : 0;
}

static int open_strictly(int folder, const char *path, int flags, unsigned resolve)
{
    struct open_how how = {.flags = flags | O_CLOEXEC, .resolve = resolve};
    return (int)syscall(SYS_openat2, folder, path, &how, sizeof how);
}

int files_open_beneath(const char *root, const char *path, int flags)
{
    path += strspn(path, "/");
    if (!*path)
        return open(root, flags | O_CLOEXEC);
    /* Most paths have no way out, and need just one call. */
    char *whole = host_format("%s/%s", root, path);
    int fd = strstr(path, "..") ? -1 : open_strictly(AT_FDCWD, whole, flags, RESOLVE_NO_SYMLINKS);
    free(whole);
    int folder = fd < 0 ? open(root, O_PATH | O_CLOEXEC) : -1;
    if (folder >= 0) {
        fd = open_strictly(folder, path, flags, RESOLVE_BENEATH);
        close(folder);
    }
    return fd;
}

bool files_is_inside(const char *folder, const char *path)
{
    size_t length = strcmp(folder, "/") ? strlen(folder) : 0;
    return !strncmp(folder, path, length) && (path[length] == '/' || !path[length]);
}
