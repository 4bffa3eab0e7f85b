/* Where certificates lie in their folder, and whether they have changed. */
#pragma once

#include "contract/certificate.h"

#include <stdint.h>

struct certificate_files {
    char *chain, *key; /* relative to the folder; the same for a file with both */
    uint64_t version;  /* changes when either does, through symlinks too; never 0 */
};

/* Calls `found` for each chain, with names that last for the call. 0 or -errno. */
int certificate_files_find(int folder, void (*found)(const struct certificate_files *files));

/* Reads one as a string, for the caller to free. Returns NULL, or what went wrong. */
const char *certificate_files_read(int folder, const char *name, char **text);
