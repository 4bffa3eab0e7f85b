/* Whole files and folders. An int is 0 or -errno. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* Reads to the end; -EFBIG past `limit` bytes. On success the caller frees *data. */
int files_read(int fd, size_t limit, char **data, size_t *size);

/* Text without what an editor or `echo` puts around it: a byte order mark, and a last line end. */
char *files_trim(char *text);
/* The same of the file that an option names, for the caller to free; or NULL, after saying why. */
char *files_read_line(const char *option, const char *path);

/* Waits until a file or a folder is on disk. */
int files_sync(const char *path);

/* Whether both are plain files, with the same bytes. */
bool files_are_same(const char *a, const char *b);

/* Makes a memfd read-only for good, whoever holds it. */
int files_seal(int memfd);

/* Like `mkdir -p`, but the parents that it creates get `mode` too. */
int files_make_folder(const char *path, mode_t mode);

/* Like `rm -r`. */
int files_remove_folder(const char *path);

/* Opens a path from `root`, unless it leaves that folder on the way. Else gives -1. */
int files_open_beneath(const char *root, const char *path, int flags);

/* Whether a path is the folder or lies in it. Both are as realpath gives them. */
bool files_is_inside(const char *folder, const char *path);
