#include "app/cache.h"

#include "abi/bounds.h"
#include "app/files.h"
#include "app/inputs.h"
#include "host/host.h"

#include <dirent.h>
#include <fcntl.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define RECORD ".inputs"
#define SUM ".sum"
#define LARGE ((off_t)SURE_MIB)
#define MAX_PRODUCT ((off_t)SURE_GIB)
/* A tenant may have left anything under a name in the scratch folder. */
#define WARILY (O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)

struct plan {
    struct digest key;
    const struct job *maker; /* this job, or an earlier one with its key; NULL with no key */
};

struct cache {
    const struct sandbox *sandbox;
    int folder; /* or -1 */
    struct digest surroundings;
    void *used;   /* names in the folder */
    void *makers; /* the plans of this batch, one for each key */

    /* With inputs of its own, since a look after its start cannot tell what it has read. */
    struct {
        const struct job *job;
        struct plan plan;
        struct inputs inputs;
    } early;
};

struct cache *cache_open(const char *folder, const struct sandbox *sandbox)
{
    struct cache *cache = host_calloc(1, sizeof *cache);
    *cache = (struct cache){sandbox, .folder = -1};
    if (!folder)
        return cache;
    mkdir(folder, 0700);
    cache->folder = open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

    EVP_MD_CTX *sum = digest_begin();
    /* An app of the same name may be another tenant's. */
    digest_add_text(sum, sandbox->app);
    /* Nothing here is synced, so nothing is believed after a power cut. */
    char boot[64] = "";
    int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && read(fd, boot, sizeof boot - 1) > 0)
        digest_add_text(sum, boot);
    if (fd >= 0)
        close(fd);
    inputs_add_surroundings(sum, sandbox);
    cache->surroundings = digest_end(sum);
    return cache;
}

static int by_text(const void *a, const void *b)
{
    return strcmp(a, b);
}

/* The name lasts as long as the cache. */
static const char *use(struct cache *cache, const struct digest *key, const char *ending)
{
    char *name = digest_name(key, ending), **known = tsearch(name, &cache->used, by_text);
    if (!known || *known == name)
        return name;
    free(name);
    return *known;
}

/* A large product of an earlier build, such as a bundle, is read only once. */
static bool add_large_file(struct cache *cache, EVP_MD_CTX *sum, int fd, const struct stat *status)
{
    EVP_MD_CTX *part = digest_begin();
    digest_add(part, &cache->surroundings, sizeof cache->surroundings);
    digest_add_version(part, status);
    struct digest version = digest_end(part), content;
    int note = openat(cache->folder, use(cache, &version, SUM), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    bool ok = note >= 0 && read(note, &content, sizeof content) == sizeof content;
    if (!ok) {
        bool is_settled = inputs_is_settled(status->st_mtim, inputs_clock());
        part = digest_begin();
        ok = digest_add_content(part, dup(fd), MAX_PRODUCT);
        content = digest_end(part);
        if (ok && is_settled && note >= 0 && !lseek(note, 0, SEEK_SET))
            host_write(note, &content, sizeof content);
    }
    if (note >= 0)
        close(note);
    close(fd);
    digest_add(sum, &content, sizeof content);
    return ok;
}

static bool add_scratch_file(struct cache *cache, EVP_MD_CTX *sum, const char *path)
{
    struct stat status;
    int fd = open(path, WARILY);
    return fd >= 0 && !fstat(fd, &status) && status.st_size > LARGE
               ? add_large_file(cache, sum, fd, &status)
               : digest_add_content(sum, fd, MAX_PRODUCT);
}

static bool find_key(struct cache *cache, const struct job *job, struct digest *key)
{
    EVP_MD_CTX *sum = digest_begin();
    digest_add(sum, &cache->surroundings, sizeof cache->surroundings);
    bool ok = true;
    for (char **word = job->argv; ok && *word; word++) {
        const char *path = *word + (**word == '@');
        if (!files_is_inside(cache->sandbox->scratch, path))
            digest_add_text(sum, *word);
        else if (strncmp(path, job->product, strlen(job->product)) != 0) /* nor one of its lists */
            ok = add_scratch_file(cache, sum, path);
    }
    *key = digest_end(sum);
    return ok;
}

/* How a product and the files that it was made of stand. Looks at them all, whatever it finds. */
static bool sum_up(struct inputs *inputs, const struct stat *product, const char *paths,
                   size_t size, struct digest *state)
{
    EVP_MD_CTX *sum = digest_begin();
    digest_add_version(sum, product);
    digest_add(sum, paths, size);
    bool ok = true;
    for (const char *path = paths; path < paths + size; path += strlen(path) + 1)
        ok &= inputs_add(inputs, sum, path);
    *state = digest_end(sum);
    return ok;
}

static bool is_file(const char *path, const struct stat *file)
{
    struct stat status;
    return !lstat(path, &status) && status.st_dev == file->st_dev && status.st_ino == file->st_ino;
}

static bool fetch(struct cache *cache, struct inputs *inputs, struct job *job,
                  const struct digest *key)
{
    const char *name = use(cache, key, "");
    int fd = openat(cache->folder, use(cache, key, RECORD), WARILY);
    if (fd < 0)
        return false;
    char *record = NULL;
    size_t size;
    struct stat status;
    struct digest state;
    bool ok = !fstat(fd, &status) && !files_read(fd, status.st_size, &record, &size) &&
              size >= sizeof state && !fstatat(cache->folder, name, &status, AT_SYMLINK_NOFOLLOW) &&
              sum_up(inputs, &status, record + sizeof state, size - sizeof state, &state) &&
              !digest_compare(record, &state);
    free(record);
    close(fd);
    /* A link would change its ctime, and the node would have to read it again. */
    job->is_at_home = ok && job->home && is_file(job->home, &status);
    return job->is_at_home || (ok && !linkat(cache->folder, name, AT_FDCWD, job->product, 0));
}

static const char *last_word(const struct job *job)
{
    char **word = job->argv;
    while (word[1])
        word++;
    return *word;
}

static void keep(struct cache *cache, struct inputs *inputs, const struct job *job,
                 const struct digest *key)
{
    const char *name = use(cache, key, ""), *record = use(cache, key, RECORD);
    unlinkat(cache->folder, name, 0);
    unlinkat(cache->folder, record, 0);
    char *paths = NULL;
    size_t size;
    FILE *list = open_memstream(&paths, &size);
    if (!list)
        return;
    bool ok = job->needs_no_list || inputs_list(cache->sandbox, job->product, last_word(job), list);
    struct stat status;
    struct digest state;
    ok = !fclose(list) && ok && !lstat(job->product, &status) &&
         (status.st_mode & ~ACCESSPERMS) == S_IFREG &&
         sum_up(inputs, &status, paths, size, &state) &&
         !linkat(AT_FDCWD, job->product, cache->folder, name, 0);
    int fd = ok ? openat(cache->folder, record, O_WRONLY | O_CREAT | O_CLOEXEC, 0600) : -1;
    /* A record that is cut short matches nothing. */
    if (fd >= 0 && !host_write(fd, &state, sizeof state))
        host_write(fd, paths, size);
    if (fd >= 0)
        close(fd);
    free(paths);
}

/* The job is to write `path`, and its tool is this program. */
static struct job own_job(const struct cache *cache, const struct digest *version, char *path,
                          struct digest *key)
{
    struct stat self = {0};
    stat("/proc/self/exe", &self);
    EVP_MD_CTX *sum = digest_begin();
    digest_add(sum, &cache->surroundings, sizeof cache->surroundings);
    digest_add_standing(sum, &self);
    digest_add(sum, version, sizeof *version);
    *key = digest_end(sum);
    return (struct job){.product = path, .needs_no_list = true};
}

bool cache_recall(struct cache *cache, const struct digest *version, char *path)
{
    struct digest key;
    struct job job = own_job(cache, version, path, &key);
    return fetch(cache, &(struct inputs){.sandbox = cache->sandbox}, &job, &key);
}

void cache_remember(struct cache *cache, const struct digest *version, char *path)
{
    struct digest key;
    struct job job = own_job(cache, version, path, &key);
    keep(cache, &(struct inputs){.sandbox = cache->sandbox}, &job, &key);
}

/* Not a link, since the user may change one of two images. What is missing gets named later. */
static void copy(const char *from, const char *to)
{
    struct stat status;
    int in = open(from, WARILY);
    if (in < 0)
        return;
    int out = !fstat(in, &status) && S_ISREG(status.st_mode) && status.st_size <= MAX_PRODUCT
                  ? open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, status.st_mode & ACCESSPERMS)
                  : -1;
    if (out >= 0 && sendfile(out, in, NULL, status.st_size) != status.st_size)
        unlink(to);
    if (out >= 0)
        close(out);
    close(in);
}

static void leave(void *plan)
{
    (void)plan;
}

static void make_plan(struct cache *cache, struct inputs *inputs, struct job *job,
                      struct plan *plan)
{
    if (!job->product || !find_key(cache, job, &plan->key))
        return;
    plan->maker = job;
    struct plan **first = tsearch(plan, &cache->makers, digest_compare);
    if (first)
        plan->maker = (*first)->maker;
    job->is_spared =
        plan->maker != job || (cache->folder >= 0 && fetch(cache, inputs, job, &plan->key));
}

bool cache_start_early(struct cache *cache, struct job *job)
{
    cache->early.job = job;
    inputs_open(&cache->early.inputs, cache->sandbox);
    make_plan(cache, &cache->early.inputs, job, &cache->early.plan);
    inputs_start_jobs(&cache->early.inputs);
    return job->is_spared || jobs_start_early(job, cache->sandbox);
}

static void end_batch(struct cache *cache)
{
    tdestroy(cache->makers, leave);
    cache->makers = NULL;
    inputs_close(&cache->early.inputs);
    cache->early = (typeof(cache->early)){0};
}

static void make_plans(struct cache *cache, struct inputs *inputs, struct job *jobs,
                       struct plan *plans, size_t count)
{
    size_t needed = 0;
    for (size_t i = 0; i < count; i++) {
        if (&jobs[i] == cache->early.job) {
            plans[i] = cache->early.plan;
            continue;
        }
        make_plan(cache, inputs, &jobs[i], &plans[i]);
        if (!jobs[i].is_spared && !needed++) /* while the rest are looked at */
            jobs_get_ready(&jobs[i], cache->sandbox);
    }
}

bool cache_run(struct cache *cache, struct job *jobs, size_t count)
{
    struct plan *plans = host_calloc(count, sizeof *plans);
    struct inputs inputs;
    inputs_open(&inputs, cache->sandbox);
    make_plans(cache, &inputs, jobs, plans, count);
    inputs_start_jobs(&inputs);
    bool ok = jobs_run(jobs, count, cache->sandbox);
    for (size_t i = 0; i < count; i++) {
        const struct job *maker = plans[i].maker;
        struct inputs *its_inputs = &jobs[i] == cache->early.job ? &cache->early.inputs : &inputs;
        if (maker && jobs[i].succeeded && cache->folder >= 0)
            keep(cache, its_inputs, &jobs[i], &plans[i].key);
        if (ok && maker && maker != &jobs[i])
            copy(maker->is_at_home ? maker->home : maker->product, jobs[i].product);
    }
    inputs_close(&inputs);
    end_batch(cache);
    free(plans);
    return ok;
}

void cache_close(struct cache *cache, bool has_succeeded)
{
    DIR *listing = cache->folder >= 0 ? fdopendir(cache->folder) : NULL;
    for (const struct dirent *entry; listing && has_succeeded && (entry = readdir(listing));)
        if (entry->d_name[0] != '.' && !tfind(entry->d_name, &cache->used, by_text))
            unlinkat(cache->folder, entry->d_name, 0);
    if (listing)
        closedir(listing);
    end_batch(cache);
    tdestroy(cache->used, free);
    free(cache);
}
