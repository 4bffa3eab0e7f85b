/* The tree of bundled files. */
#include "function/linux/bundle.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <string.h>

#define DOTS 2 /* "." and ".." come first in a listing */

/* Only an image with `files` has it. */
extern const struct bundle_entry table[] __asm__(BUNDLE_SYMBOL)
    __attribute__((weak, visibility("default")));
extern const char table_end[] __asm__(BUNDLE_SYMBOL "_end")
    __attribute__((weak, visibility("default")));

const struct bundle_entry bundle_random = {.name = "/dev/urandom", .data = ""};

const struct bundle_entry *bundle_root(void)
{
    static const struct bundle_entry empty = {.name = ""};
    return table ? table : &empty;
}

bool bundle_holds(uintptr_t address)
{
    return address >= (uintptr_t)table && address < (uintptr_t)table_end;
}

static const struct bundle_entry *find_child(const struct bundle_entry *folder, const char *name,
                                             size_t length)
{
    if (length <= 2 && strspn(name, ".") == length)
        return length == 1 ? folder : bundle_root() + folder->parent;
    const struct bundle_entry *low = bundle_root() + folder->first_child;
    for (const struct bundle_entry *high = low + folder->size; low < high;) {
        const struct bundle_entry *middle = low + (high - low) / 2;
        int order = strncmp(middle->name, name, length);
        if (!order && !middle->name[length])
            return middle;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

long bundle_find(const struct bundle_entry *from, const char *path,
                 const struct bundle_entry **found)
{
    if (!path)
        return -EFAULT;
    if (!*path)
        return -ENOENT;
    if (!strcmp(path, bundle_random.name)) {
        *found = &bundle_random;
        return 0;
    }
    const struct bundle_entry *entry = *path == '/' ? bundle_root() : from;
    while (*path) {
        if (entry->data)
            return -ENOTDIR;
        path += strspn(path, "/");
        size_t length = strcspn(path, "/");
        if (length > NAME_MAX)
            return -ENAMETOOLONG;
        if (length && !(entry = find_child(entry, path, length)))
            return -ENOENT;
        path += length;
    }
    *found = entry;
    return 0;
}

static ino_t inode_of(const struct bundle_entry *entry)
{
    return entry == &bundle_random ? 1 : 2 + (entry - bundle_root());
}

void bundle_describe(const struct bundle_entry *entry, struct stat *status)
{
    mode_t kind = entry == &bundle_random ? S_IFCHR : entry->data ? S_IFREG : S_IFDIR | 0111;
    off_t size = entry->data ? (off_t)entry->size : 0;
    *status = (struct stat){
        .st_dev = 1,
        .st_ino = inode_of(entry),
        .st_nlink = 1,
        .st_mode = kind | 0444,
        .st_size = size,
        .st_mtim = {entry->seconds, entry->nanoseconds},
        .st_blksize = BUNDLE_PAGE,
        .st_blocks = (size + S_BLKSIZE - 1) / S_BLKSIZE,
    };
}

long bundle_list(const struct bundle_entry *folder, uint64_t *position, char *out, size_t room)
{
    if (folder->data)
        return -ENOTDIR;
    size_t used = 0;
    for (; *position < DOTS + folder->size; ++*position) {
        const char *dots = *position ? ".." : ".";
        const struct bundle_entry *entry =
            *position < DOTS ? find_child(folder, dots, strlen(dots))
                             : bundle_root() + folder->first_child + (*position - DOTS);
        const char *name = *position < DOTS ? dots : entry->name;
        size_t name_at = offsetof(struct dirent64, d_name), name_size = strlen(name) + 1;
        struct dirent64 record = {
            .d_ino = inode_of(entry),
            .d_off = (off_t)*position + 1,
            .d_reclen = sure_round_up(name_at + name_size, sizeof(uint64_t)),
            .d_type = entry->data ? DT_REG : DT_DIR,
        };
        if (record.d_reclen > room - used)
            return used ? (long)used : -EINVAL;
        memcpy(mempcpy(out + used, &record, name_at), name, name_size);
        used += record.d_reclen;
    }
    return (long)used;
}
