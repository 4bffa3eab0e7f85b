/* The function's bundled files, as a file system. Results are -errno. */
#pragma once

#include "abi/bundle.h"

#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>
#include <sys/uio.h>

/* bundle.c: the tree. Its root is also the working directory. */

const struct bundle_entry *bundle_root(void);
/* /dev/urandom, from which libraries seed themselves. It is in no folder. */
extern const struct bundle_entry bundle_random;
long bundle_find(const struct bundle_entry *from, const char *path,
                 const struct bundle_entry **found);
void bundle_describe(const struct bundle_entry *entry, struct stat *status);
/* As getdents64, from *position, which it advances. */
long bundle_list(const struct bundle_entry *folder, uint64_t *position, char *out, size_t room);
bool bundle_holds(uintptr_t address);

/* files.c: descriptors. `at` is one, or AT_FDCWD. */

long files_open(int at, const char *path, long flags);
long files_close(int descriptor);
long files_read(int descriptor, void *out, size_t size);
long files_read_at(int descriptor, void *out, size_t size, long offset);
long files_read_vector(int descriptor, const struct iovec *parts, long count);
long files_seek(int descriptor, long offset, long whence);
long files_list(int descriptor, char *out, size_t room);
long files_control(int descriptor, long command, void *argument);
long files_map(uintptr_t address, size_t size, long protection, long flags, int descriptor,
               long offset);
long files_stat(int at, const char *path, struct stat *status, long flags);
long files_access(int at, const char *path, long mode);
long files_read_link(int at, const char *path);
long files_working_directory(char *out, size_t room);
