/* A process makes real system calls, so its bundled files have to be real ones. */
#include "function/linux/bundle.h"
#include "function/native/native.h"

#include <fcntl.h>
#include <unistd.h>

static bool unpack_file(int folder, const struct bundle_entry *entry)
{
    int file = openat(folder, entry->name, O_WRONLY | O_CREAT | O_EXCL, 0444);
    if (file < 0)
        return false;
    size_t done = 0;
    for (ssize_t count; done < entry->size; done += count)
        if ((count = write(file, entry->data + done, entry->size - done)) <= 0)
            break;
    return close(file) == 0 && done == entry->size;
}

/* Closes `folder`. */
static bool unpack_folder(int folder, const struct bundle_entry *entry)
{
    bool ok = folder >= 0;
    const struct bundle_entry *first = bundle_root() + entry->first_child;
    for (const struct bundle_entry *child = first; ok && child < first + entry->size; child++)
        ok = child->data ? unpack_file(folder, child)
                         : mkdirat(folder, child->name, 0700) == 0 &&
                               unpack_folder(openat(folder, child->name, O_RDONLY), child);
    return ok && close(folder) == 0;
}

bool native_unpack(int folder)
{
    return (!bundle_root()->size || fchdir(folder) == 0) && unpack_folder(folder, bundle_root());
}
