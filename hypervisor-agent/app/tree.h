/* The files and folders that a function's `files` names, with every symlink followed. */
#pragma once

#include "app/app.h"
#include "app/sandbox.h"

#include <sys/types.h>
#include <time.h>

struct tree_node {
    char *name;
    char *source; /* absolute, with no symlinks */
    bool is_folder, is_generated;
    uint64_t size;            /* of a file */
    struct timespec modified; /* of one of the app's own files */
    ino_t inode;
    struct timespec changed;
    struct tree_node *parent;
    void *children; /* for twalk, in strcmp's order */
    size_t child_count;
};

/*
 * Returns the root, or says why not and returns NULL. *count includes the root. `generated` is
 * NULL, or a folder that the build has made, whose content joins the root and hides any namesake.
 */
struct tree_node *tree_gather(const struct app *app, const struct app_function *function,
                              const struct sandbox *sandbox, const char *generated, size_t *count);
void tree_free(void *root);
