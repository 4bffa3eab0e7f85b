/*
 * A function's `files`, as the build links them into its image: a read-only table, with the root
 * folder first. A folder's children are adjacent, in strcmp's order. The node never reads it.
 */
#pragma once

#include "abi/bounds.h"

#include <stdint.h>

#define BUNDLE_SYMBOL "sure_bundle"
#define BUNDLE_MAX_ENTRIES 65536 /* files and folders, bar the root */
#define BUNDLE_MAX_MIB 256
#define BUNDLE_MAX_DEPTH 32
/* A file of this size or more has whole pages to itself, so that mmap need not copy it. */
#define BUNDLE_PAGE 4096

struct bundle_entry {
    const char *name;
    const char *data; /* NULL for a folder */
    uint64_t size;    /* in bytes, or in children */
    uint32_t parent, first_child;
    int64_t seconds, nanoseconds; /* when the app's file was last written; else 0 */
};

_Static_assert(sizeof(struct bundle_entry) == 48, "app/bundle.c writes this layout");
