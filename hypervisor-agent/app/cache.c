#include "app/cache.h"

#include "abi/bounds.h"
#include "app/files.h"
#include "host/host.h"

#include <dirent.h>
#include <fcntl.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define RECORD ".inputs"
#define SUM ".sum"
#define LARGE ((off_t)SURE_MIB)

struct cache {
    const struct sandbox *sandbox;
    int folder; /* or -1 */
    struct digest surroundings;
    void *used; /* names in the folder */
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
        ok = digest_add_content(part, dup(fd), JOB_MAX_PRODUCT);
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
    int fd = open(path, JOB_OPEN_WARILY);
    return fd >= 0 && !fstat(fd, &status) && status.st_size > LARGE
               ? add_large_file(cache, sum, fd, &status)
               : digest_add_content(sum, fd, JOB_MAX_PRODUCT);
}

bool cache_find_key(struct cache *cache, const struct job *job, struct digest *key)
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

bool cache_fetch(struct cache *cache, struct inputs *inputs, struct job *job,
                 const struct digest *key)
{
    const char *name = use(cache, key, "");
    int fd = openat(cache->folder, use(cache, key, RECORD), JOB_OPEN_WARILY);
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

void cache_keep(struct cache *cache, struct inputs *inputs, const struct job *job,
                const struct digest *key)
{
    if (cache->folder < 0)
        return;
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
    return cache_fetch(cache, &(struct inputs){.sandbox = cache->sandbox}, &job, &key);
}

void cache_remember(struct cache *cache, const struct digest *version, char *path)
{
    struct digest key;
    struct job job = own_job(cache, version, path, &key);
    cache_keep(cache, &(struct inputs){.sandbox = cache->sandbox}, &job, &key);
}

void cache_close(struct cache *cache, bool has_succeeded)
{
    DIR *listing = cache->folder >= 0 ? fdopendir(cache->folder) : NULL;
    for (const struct dirent *entry; listing && has_succeeded && (entry = readdir(listing));)
        if (entry->d_name[0] != '.' && !tfind(entry->d_name, &cache->used, by_text))
            unlinkat(cache->folder, entry->d_name, 0);
    if (listing)
        closedir(listing);
    tdestroy(cache->used, free);
    free(cache);
}
