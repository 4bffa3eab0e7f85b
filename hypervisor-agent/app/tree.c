#include "app/tree.h"

#include "abi/bundle.h"
#include "app/files.h"
#include "app/text.h"
#include "host/host.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define TEXT_OF(number) #number
#define NUMBER(macro) TEXT_OF(macro)

struct walk {
    const struct app *app;
    const struct app_function *function;
    const struct sandbox *sandbox;
    const char *output; /* the folder that the images go to */
    const char *top;    /* the folder that is being walked */
    int listed; /* the folder whose names are being read, which spares a walk to it; or AT_FDCWD */
    size_t count;
    uint64_t size;
};

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct tree_node *)a)->name, ((const struct tree_node *)b)->name);
}

static bool refuse(const struct walk *walk, const struct tree_node *node, const char *why)
{
    const char *folder = node->parent->source + strlen(walk->top);
    folder += *folder == '/';
    return text_complain("cannot bundle '%s%s%s' with %s/%s: %s", folder, *folder ? "/" : "",
                         node->name, walk->app->name, walk->function->name, why);
}

/* Finds what a new node stands for. Returns what is wrong with that, or NULL. */
static const char *resolve(struct walk *walk, struct tree_node *node)
{
    struct stat status;
    char *path = host_format("%s/%s", node->parent->source, node->name);
    /* The parent's path has no links, and realpath would look at each of its parts again. */
    bool is_direct = path[1] != '/' &&
                     !fstatat(walk->listed, walk->listed == AT_FDCWD ? path : node->name, &status,
                              AT_SYMLINK_NOFOLLOW) &&
                     !S_ISLNK(status.st_mode);
    node->source = is_direct ? path : realpath(path, NULL);
    int error = !node->source || (!is_direct && stat(node->source, &status)) ? errno : 0;
    if (!is_direct)
        free(path);
    if (error || !node->source)
        return error == ENOENT ? "it is a broken link; mend or remove it" : strerror(error);
    const char *state = walk->sandbox->state;
    if (!files_is_inside(walk->top, node->source))
        return "it leads outside the app's folder; copy it into the folder";
    if (state && files_is_inside(walk->top, state) && files_is_inside(state, node->source))
        return "it is the node's state; list less in `files`, or choose another --state";
    node->is_folder = S_ISDIR(status.st_mode);
    if (!node->is_folder && !S_ISREG(status.st_mode))
        return "it is neither a file nor a folder; move it away";

    size_t depth = 0;
    for (const struct tree_node *above = node->parent; above; above = above->parent, depth++)
        if (!strcmp(above->source, node->source))
            return "it leads back to a folder above it; remove the link";
    if (depth > BUNDLE_MAX_DEPTH)
        return "it lies more than " NUMBER(BUNDLE_MAX_DEPTH) " folders deep; move it up";
    if (++walk->count > BUNDLE_MAX_ENTRIES)
        return "`files` has more than " NUMBER(BUNDLE_MAX_ENTRIES) " files and folders; list fewer";
    node->size = node->is_folder ? 0 : status.st_size;
    node->inode = status.st_ino;
    node->changed = status.st_ctim;
    if (!node->is_folder && !node->is_generated)
        node->modified = status.st_mtim;
    if ((walk->size += node->size) > BUNDLE_MAX_MIB * SURE_MIB)
        return "`files` comes to more than " NUMBER(BUNDLE_MAX_MIB) "MiB; list less";
    return NULL;
}

/* Makes a generated folder stand for the app's own of that name, whose content is to be added. */
static struct tree_node *join(struct walk *walk, struct tree_node *node)
{
    free(node->source);
    node->is_generated = false;
    walk->count--;
    const char *problem = resolve(walk, node);
    if (!problem && !node->is_folder)
        problem = "the build needs that name for a folder; rename it";
    return !problem || refuse(walk, node, problem) ? node : NULL;
}

/* The child of that name, which is added if it is new. NULL on failure. */
static struct tree_node *enter(struct walk *walk, struct tree_node *folder, const char *name)
{
    struct tree_node **known =
        tfind(&(struct tree_node){.name = (char *)name}, &folder->children, by_name);
    if (known)
        return (*known)->is_generated && (*known)->is_folder ? join(walk, *known) : *known;
    struct tree_node *node = host_calloc(1, sizeof *node);
    *node = (struct tree_node){.name = host_format("%s", name), .parent = folder};
    node->is_generated = walk->top != walk->app->folder;
    const char *problem = resolve(walk, node);
    if (!problem && tsearch(node, &folder->children, by_name)) {
        folder->child_count++;
        return node;
    }
    refuse(walk, node, problem ? problem : strerror(ENOMEM));
    tree_free(node);
    return NULL;
}

/* Or each build would bundle the one before. */
static bool is_output(const struct walk *walk, const struct tree_node *folder, const char *name)
{
    if (!strstr(walk->sandbox->scratch, name)) /* which holds the output's path too */
        return false;
    char *path = host_format("%s/%s", folder->source, name);
    bool output = !strcmp(path, walk->output) || !strcmp(path, walk->sandbox->scratch);
    free(path);
    return output;
}

static bool add_all_below(struct walk *walk, struct tree_node *node)
{
    if (!node || !node->is_folder)
        return node != NULL;
    DIR *listing = opendir(node->source);
    if (!listing)
        return text_complain("cannot list %s: %s", node->source, strerror(errno));
    bool ok = true;
    for (const struct dirent *entry; ok && (entry = readdir(listing));) {
        const char *name = entry->d_name;
        walk->listed = dirfd(listing);
        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0 && !is_output(walk, node, name))
            ok = add_all_below(walk, enter(walk, node, name));
    }
    walk->listed = AT_FDCWD;
    closedir(listing);
    return ok;
}

static bool add_path(struct walk *walk, struct tree_node *node, const char *path)
{
    char *copy = host_format("%s", path), *rest = copy;
    for (const char *name; node && (name = strsep(&rest, "/"));)
        if (*name && strcmp(name, ".") != 0)
            node = enter(walk, node, name);
    free(copy);
    return add_all_below(walk, node);
}

struct tree_node *tree_gather(const struct app *app, const struct app_function *function,
                              const struct sandbox *sandbox, const char *generated, size_t *count)
{
    char *scratch = host_format("%s", sandbox->scratch);
    struct walk walk = {
        app, function, sandbox, .output = dirname(scratch), .top = generated, .listed = AT_FDCWD};
    struct tree_node *root = host_calloc(1, sizeof *root);
    *root = (struct tree_node){host_format("/"), (char *)generated, .is_folder = true};
    bool ok = !generated || add_all_below(&walk, root);
    walk.top = app->folder;
    root->source = host_format("%s", app->folder);
    for (size_t i = 0; ok && i < function->file_count; i++)
        ok = add_path(&walk, root, function->files[i]);
    free(scratch);
    *count = 1 + walk.count;
    if (ok)
        return root;
    tree_free(root);
    return NULL;
}

void tree_free(void *root)
{
    struct tree_node *node = root;
    tdestroy(node->children, tree_free);
    free(node->name);
    free(node->source);
    free(node);
}
