/* Whole files and folders. Each returns 0 or -errno. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

/* Reads to the end; -EFBIG past `limit` bytes. On success the caller frees *data. */
int files_read(int fd, size_t limit, char **data, size_t *size);

/* Like `mkdir -p`, but the parents that it creates get `mode` too. */
int files_make_folder(const char *path, mode_t mode);

/* Like `rm -r`. */
int files_remove_folder(const char *path);
