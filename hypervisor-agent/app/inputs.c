#include "app/inputs.h"

#include "abi/bounds.h"
#include "app/files.h"
#include "host/host.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <fts.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define MAX_LIST (64 * SURE_MIB)
#define MAX_SOURCE ((off_t)SURE_MIB)
#define MAX_LOOKS 200000 /* past these two, nothing more is cached */
#define MAX_BYTES_READ ((off_t)SURE_GIB)
#define FAT_SECONDS 2 /* the coarsest times that a file system keeps */

/* Cuts the next path out of a rule for make. ld gives each a line, and escapes nothing. */
static char *next_path(char **text, bool is_escaped)
{
    char *in = *text;
    while (*in == ' ' || !strncmp(in, "\\\n", 2))
        in += *in == ' ' ? 1 : 2;
    char *path = in, *out = in;
    while (*in && *in != '\n' && strncmp(in, " \\\n", is_escaped ? 1 : 3) != 0) {
        in += is_escaped && in[1] && strchr(*in == '\\' ? " \t#" : *in == '$' ? "$" : "", in[1]);
        *out++ = *in++;
    }
    *text = *in == ' ' ? in + 1 : out;
    *out = 0;
    return *path ? path : NULL;
}

static char *read_list(const char *product, const char *ending)
{
    char *path = host_format("%s%s", product, ending), *text = NULL;
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (fd >= 0 && !fstat(fd, &status))
        files_read(fd, sure_min(status.st_size, MAX_LIST), &text, &(size_t){0});
    if (fd >= 0)
        close(fd);
    free(path);
    return text;
}

/* With a `stray`, which is left out if there is no such file. */
static bool copy_list(const struct sandbox *sandbox, const char *product, const char *ending,
                      const char *stray, FILE *out)
{
    char *text = read_list(product, ending), *rest = text;
    if (!text)
        return false;
    char *beside = stray ? host_format("%s/%s", sandbox->app, stray) : NULL;
    bool is_escaped = strcmp(ending, INPUTS_OF_LINKER) != 0;
    const char *last = next_path(&rest, is_escaped); /* the rule's target */
    for (const char *path; last && (path = next_path(&rest, is_escaped)); last = path)
        if (strcmp(path, last) != 0 && !files_is_inside(sandbox->scratch, path) &&
            !(stray && !strcmp(path, stray) && access(beside, F_OK)))
            fwrite(path, 1, strlen(path) + 1, out);
    free(beside);
    free(text);
    return true;
}

bool inputs_list(const struct sandbox *sandbox, const char *product, const char *source, FILE *out)
{
    /* The assembler also lists the name in .file, which is the source's without its folder. */
    bool has_list = copy_list(sandbox, product, INPUTS_OF_ASSEMBLER, basename(source), out);
    has_list |= copy_list(sandbox, product, INPUTS_OF_COMPILER, NULL, out);
    return copy_list(sandbox, product, INPUTS_OF_LINKER, NULL, out) || has_list;
}

struct look {
    char *path;
    struct digest state;
    struct timespec changed;
    bool exists, has_content;
};

static int by_path(const void *a, const void *b)
{
    return strcmp(((const struct look *)a)->path, ((const struct look *)b)->path);
}

static const struct look *recall(void *const *looks, const char *path)
{
    struct look **known = tfind(&(struct look){.path = (char *)path}, looks, by_path);
    return known ? *known : NULL;
}

/* Two saves within one tick of the clock have the same times, so a source's content counts too. */
static const struct look *take_look(struct inputs *inputs, const char *path)
{
    static const struct look missing;
    void **looks = inputs->have_run ? &inputs->after : &inputs->before;
    const struct look *known = recall(looks, path);
    if (known || inputs->looks++ >= MAX_LOOKS || inputs->bytes_read >= MAX_BYTES_READ)
        return known ? known : &missing;
    struct look *look = host_calloc(1, sizeof *look);
    struct stat status = {0};
    int fd = sandbox_open(inputs->sandbox, path, O_PATH);
    look->path = host_format("%s", path);
    look->exists = fd >= 0 && !fstat(fd, &status) && S_ISREG(status.st_mode);
    if (fd >= 0)
        close(fd);
    look->changed = status.st_ctim;
    EVP_MD_CTX *sum = digest_begin();
    digest_add_standing(sum, &status);
    look->has_content =
        look->exists && path[0] != '/' &&
        digest_add_content(sum, sandbox_open(inputs->sandbox, path, O_RDONLY | O_NONBLOCK),
                           MAX_SOURCE);
    inputs->bytes_read += look->has_content ? status.st_size : 0;
    look->state = digest_end(sum);
    tsearch(look, looks, by_path);
    return look;
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static FTS *open_tree(const struct sandbox *sandbox)
{
    return fts_open((char *[]){(char *)sandbox->app, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT,
                    by_name);
}

/* Leaves out hidden folders, and the state. */
static const FTSENT *next_in_tree(FTS *tree, const struct sandbox *sandbox)
{
    for (FTSENT *entry; tree && (entry = fts_read(tree));) {
        bool is_folder = entry->fts_info == FTS_D || entry->fts_info == FTS_DP;
        if (!is_folder || !((entry->fts_level && entry->fts_name[0] == '.') ||
                            (sandbox->state && !strcmp(entry->fts_path, sandbox->state))))
            return entry;
        fts_set(tree, entry, FTS_SKIP);
    }
    if (tree)
        fts_close(tree);
    return NULL;
}

/* An old file may have come to its path only now, by a rename or a symlink. Its folder shows that.
 */
static bool tree_is_settled(struct inputs *inputs)
{
    if (inputs->tree != TREE_UNKNOWN)
        return inputs->tree == TREE_SETTLED;
    inputs->tree = TREE_SETTLED;
    FTS *tree = open_tree(inputs->sandbox);
    struct stat status;
    for (const FTSENT *entry; (entry = next_in_tree(tree, inputs->sandbox));)
        if (entry->fts_info == FTS_D &&
            (lstat(entry->fts_path, &status) || !inputs_is_settled(status.st_ctim, inputs->start)))
            inputs->tree = TREE_CHANGED;
    return inputs->tree == TREE_SETTLED;
}

/* sandbox_open follows no path out of the folder that it starts in. */
static bool may_lead_into_app(const struct sandbox *sandbox, const char *path)
{
    return path[0] != '/' || files_is_inside(sandbox->app, path) ||
           files_is_inside("/usr", sandbox->app);
}

bool inputs_is_settled(struct timespec changed, struct timespec now)
{
    if (!changed.tv_nsec)
        changed.tv_sec += FAT_SECONDS;
    return changed.tv_sec != now.tv_sec ? changed.tv_sec < now.tv_sec
                                        : changed.tv_nsec < now.tv_nsec;
}

struct timespec inputs_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    return now;
}

void inputs_open(struct inputs *inputs, const struct sandbox *sandbox)
{
    *inputs = (struct inputs){.sandbox = sandbox};
}

void inputs_start_jobs(struct inputs *inputs)
{
    inputs->have_run = true;
    inputs->start = inputs_clock();
}

bool inputs_add(struct inputs *inputs, EVP_MD_CTX *sum, const char *path)
{
    const struct look *now = take_look(inputs, path);
    digest_add(sum, &now->state, sizeof now->state);
    if (!now->exists || !inputs->have_run)
        return now->exists;
    const struct look *before = recall(&inputs->before, path);
    if (before && digest_compare(&before->state, &now->state))
        return false;
    if (before && now->has_content)
        return true;
    return inputs_is_settled(now->changed, inputs->start) &&
           (before || !may_lead_into_app(inputs->sandbox, path) || tree_is_settled(inputs));
}

static void free_look(void *look)
{
    free(((struct look *)look)->path);
    free(look);
}

void inputs_close(struct inputs *inputs)
{
    tdestroy(inputs->before, free_look);
    tdestroy(inputs->after, free_look);
}

static bool is_editors_file(const char *name)
{
    bool may_be = name[0] == '.' || strpbrk(name, "~#"); /* fnmatch is slow */
    return may_be && !fnmatch("@(*~|.*.sw?|#*#|.#*)", name, FNM_EXTMATCH);
}

/* A new file may hide one of the system's headers, or be what __has_include asks for. */
static void add_file_names(EVP_MD_CTX *sum, const struct sandbox *sandbox)
{
    FTS *tree = open_tree(sandbox);
    for (const FTSENT *entry; (entry = next_in_tree(tree, sandbox));)
        if (!is_editors_file(entry->fts_name))
            digest_add_text(sum, entry->fts_path);
}

static void add_file(EVP_MD_CTX *sum, const char *folder, const char *name)
{
    char *path = host_format("%s/%s", folder, name);
    struct stat status = {0};
    stat(path, &status);
    digest_add_version(sum, &status);
    free(path);
}

void inputs_add_surroundings(EVP_MD_CTX *sum, const struct sandbox *sandbox)
{
    /* A folder's time changes when a package puts a file in it. */
    static const char *const folders[] = {"bin", "include", "local/bin", "local/include",
                                          "local/lib"};
    static const char *const tools[] = {"gcc", "g++", "as", "ld"};
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++)
        add_file(sum, "/usr", folders[i]);
    char *path = host_format("%s", getenv("PATH") ? getenv("PATH") : ""), *rest = path;
    for (const char *folder; (folder = strsep(&rest, ":"));)
        for (size_t i = 0; i < sizeof tools / sizeof *tools; i++)
            add_file(sum, folder, tools[i]);
    free(path);
    add_file_names(sum, sandbox);
}
