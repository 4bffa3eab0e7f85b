/* The files and folders that a function's `files` names, with every symlink followed. */
#pragma once

#include "app/app.h"
#include "app/sandbox.h"

struct tree_node {
    char *name;
    char *source; /* absolute, with no symlinks */
    bool is_folder;
    uint64_t size; /* of a file */
    struct tree_node *parent;
    void *children; /* for twalk, in strcmp's order */
    size_t child_count;
};

/* Returns the root, or says why not and returns NULL. *count includes the root. */
struct tree_node *tree_gather(const struct app *app, const struct app_function *function,
                              const struct sandbox *sandbox, size_t *count);
void tree_free(void *root);
