/* Descriptors of bundled files, and the system calls that take one or a path. */
#include "function/linux/bundle.h"
#include "function/linux/linux.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define FIRST_DESCRIPTOR (STDERR_FILENO + 1)
#define MAX_OPEN 8192

static struct file {
    const struct bundle_entry *entry;
    uint64_t position;
} files[MAX_OPEN] LARGE_ZEROS;

static struct file *file_of(int descriptor)
{
    size_t index = (size_t)descriptor - FIRST_DESCRIPTOR;
    return index < MAX_OPEN && files[index].entry ? &files[index] : NULL;
}

static bool is_console(int descriptor)
{
    return (unsigned)descriptor <= STDERR_FILENO;
}

static long find(int at, const char *path, const struct bundle_entry **entry)
{
    if (at == AT_FDCWD || (path && *path == '/'))
        return bundle_find(bundle_root(), path, entry);
    return file_of(at) ? bundle_find(file_of(at)->entry, path, entry) : -EBADF;
}

long files_open(int at, const char *path, long flags)
{
    const struct bundle_entry *entry;
    long error = find(at, path, &entry);
    if (error)
        return error == -ENOENT && flags & O_CREAT ? -EROFS : error;
    if (flags & O_CREAT && flags & O_EXCL)
        return -EEXIST;
    if ((flags & O_ACCMODE) != O_RDONLY || flags & O_TRUNC)
        return -EROFS;
    if (flags & O_DIRECTORY && entry->data)
        return -ENOTDIR;
    for (long i = 0; i < MAX_OPEN; i++) {
        if (!files[i].entry) {
            files[i] = (struct file){entry, 0};
            return FIRST_DESCRIPTOR + i;
        }
    }
    return -EMFILE;
}

long files_close(int descriptor)
{
    struct file *file = file_of(descriptor);
    if (!file)
        return -EBADF;
    file->entry = NULL;
    return 0;
}

long files_read_at(int descriptor, void *out, size_t size, long offset)
{
    const struct file *file = file_of(descriptor);
    if (!file)
        return -EBADF;
    if (file->entry == &bundle_random)
        return linux_fill_random(out, size);
    if (!file->entry->data)
        return -EISDIR;
    if (offset < 0)
        return -EINVAL;
    if ((size_t)offset >= file->entry->size)
        return 0;
    size = sure_min(size, file->entry->size - offset);
    memcpy(out, file->entry->data + offset, size);
    return (long)size;
}

long files_read(int descriptor, void *out, size_t size)
{
    struct file *file = file_of(descriptor);
    if (!file)
        return descriptor == STDIN_FILENO ? 0 : -EBADF;
    long count = files_read_at(descriptor, out, size, (long)file->position);
    file->position += count > 0 ? count : 0;
    return count;
}

long files_read_vector(int descriptor, const struct iovec *parts, long count)
{
    long total = 0;
    for (long i = 0; i < count; i++) {
        long got = files_read(descriptor, parts[i].iov_base, parts[i].iov_len);
        if (got < 0)
            return got;
        total += got;
    }
    return total;
}

long files_seek(int descriptor, long offset, long whence)
{
    struct file *file = file_of(descriptor);
    if (!file) /* after any other error, dprintf prints nothing */
        return is_console(descriptor) ? -ESPIPE : -EBADF;
    uint64_t base = whence == SEEK_CUR   ? file->position
                    : whence == SEEK_END ? file->entry->size
                                         : 0;
    long position = (long)(base + offset);
    if ((unsigned long)whence > SEEK_END || position < 0)
        return -EINVAL;
    file->position = position;
    return position;
}

long files_list(int descriptor, char *out, size_t room)
{
    struct file *file = file_of(descriptor);
    return file ? bundle_list(file->entry, &file->position, out, room) : -EBADF;
}

long files_control(int descriptor, long command, void *argument)
{
    if (is_console(descriptor) && command == F_GETFD)
        return 0;
    if (!file_of(descriptor))
        return -EBADF;
    struct flock *lock = argument;
    switch (command) {
    case F_GETFD:
    case F_SETFD:
    case F_SETFL:
    case F_GETFL: /* O_RDONLY */
        return 0;
    case F_GETLK: /* there is no other process to hold one */
        lock->l_type = F_UNLCK;
        return 0;
    case F_SETLK:
    case F_SETLKW:
        return lock->l_type == F_WRLCK ? -EBADF : 0;
    default:
        return -EINVAL;
    }
}

long files_map(uintptr_t address, size_t size, long protection, long flags, int descriptor,
               long offset)
{
    const struct file *file = file_of(descriptor);
    if (!file)
        return -EBADF;
    const struct bundle_entry *entry = file->entry;
    if (!entry->data || entry == &bundle_random)
        return -ENODEV;
    if (!size || offset < 0 || offset % BUNDLE_PAGE)
        return -EINVAL;
    if (protection & PROT_EXEC || (protection & PROT_WRITE && flags & MAP_SHARED))
        return -EACCES;

    size_t own_pages = entry->size < BUNDLE_PAGE ? 0 : sure_round_up(entry->size, BUNDLE_PAGE);
    bool within = (size_t)offset < own_pages && size <= own_pages - offset;
    if (within && !(protection & PROT_WRITE) && !(flags & MAP_FIXED))
        return (long)(entry->data + offset);
    long copy = heap_map(address, size, protection, flags);
    if (copy >= 0)
        files_read_at(descriptor, (void *)copy, sure_round_up(size, BUNDLE_PAGE), offset);
    return copy;
}

long files_stat(int at, const char *path, struct stat *status, long flags)
{
    const struct bundle_entry *entry = NULL;
    bool of_descriptor = flags & AT_EMPTY_PATH && path && !*path;
    if (of_descriptor && is_console(at)) {
        *status = (struct stat){.st_mode = S_IFIFO | 0600, .st_nlink = 1, .st_blksize = BUFSIZ};
        return 0;
    }
    if (of_descriptor && file_of(at))
        entry = file_of(at)->entry;
    long error = entry ? 0 : find(at, of_descriptor ? "." : path, &entry);
    if (!error)
        bundle_describe(entry, status);
    return error;
}

long files_access(int at, const char *path, long mode)
{
    const struct bundle_entry *entry;
    long error = find(at, path, &entry);
    if (error)
        return error;
    return mode & W_OK ? -EROFS : mode & X_OK && entry->data ? -EACCES : 0;
}

long files_read_link(int at, const char *path)
{
    long error = files_access(at, path, F_OK);
    return error ? error : -EINVAL; /* the build has followed every link */
}

long files_working_directory(char *out, size_t room)
{
    if (room < sizeof "/")
        return -ERANGE;
    memcpy(out, "/", sizeof "/");
    return sizeof "/";
}
