#include "state/objects.h"

#include "app/files.h"
#include "app/inputs.h"
#include "app/text.h"
#include "host/host.h"
#include "image/executable.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define DRAFT "draft"

static char *hash_of(const struct elf *file)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    char *hash = host_calloc(2 * sizeof digest + 1, 1);
    SHA256((const unsigned char *)file->bytes, file->size, digest);
    for (size_t i = 0; i < sizeof digest; i++)
        snprintf(hash + 2 * i, 3, "%02x", digest[i]);
    return hash;
}

char *objects_path(const char *state, const char *hash)
{
    return host_format("%s/" OBJECTS_FOLDER "/%s", state, hash);
}

static const char *fault_of(const char *path, const char *hash)
{
    struct elf file;
    const char *fault = elf_read_bytes(&file, path);
    char *actual = fault ? NULL : hash_of(&file);
    if (actual && strcmp(actual, hash) != 0)
        fault = "it is damaged";
    free(actual);
    elf_free(&file);
    return fault;
}

bool objects_check(const char *state, const char *hash)
{
    char *path = objects_path(state, hash);
    const char *fault = fault_of(path, hash);
    if (fault)
        text_complain("cannot use %s: %s; deploy again, or restore a backup", path, fault);
    free(path);
    return !fault;
}

/* By a file's path: the hash of its bytes, and how it and that object stood at the time. */
static json_t *known;

/* Ask before reading the file. NULL if it is missing, or so new that a write might not show. */
static json_t *standing_of(const char *path, bool is_ours)
{
    struct timespec now = inputs_clock();
    struct stat status;
    if (stat(path, &status) || !(is_ours || inputs_is_settled(status.st_ctim, now)))
        return NULL;
    EVP_MD_CTX *sum = digest_begin();
    digest_add_standing(sum, &status);
    struct digest standing = digest_end(sum);
    return json_stringn_nocheck((const char *)standing.bytes, sizeof standing.bytes);
}

static json_t *describe(const char *hash, const char *path, json_t *standing)
{
    return json_pack("[sOo]", hash, standing, standing_of(path, true));
}

static void remember(const char *file, json_t *description)
{
    known = known ? known : json_object();
    json_object_set_new(known, file, description);
}

bool objects_match(const char *state, const char *hash, const char *file)
{
    char *path = objects_path(state, hash);
    json_t *standing = standing_of(file, false), *description = describe(hash, path, standing);
    bool same = json_equal(description, json_object_get(known, file)) || files_are_same(path, file);
    if (same)
        remember(file, json_incref(description));
    json_decref(description);
    json_decref(standing);
    free(path);
    return same;
}

/* Executable, for the native back end. Returns 0 or -errno. */
static int write_whole(const char *folder, const char *path, const struct elf *file)
{
    char *draft = host_format("%s/" DRAFT, folder);
    int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0700);
    int error = fd < 0 ? -errno : host_write(fd, file->bytes, file->size);
    if (fd >= 0)
        close(fd);
    if (!error && rename(draft, path) < 0)
        error = -errno;
    if (error)
        unlink(draft);
    free(draft);
    return error;
}

char *objects_add(const char *state, const char *file, bool lasting)
{
    struct elf image;
    json_t *standing = standing_of(file, false);
    const char *fault = elf_read_bytes(&image, file);
    if (fault) {
        text_complain("cannot load %s: %s", file, fault);
        json_decref(standing);
        elf_free(&image);
        return NULL;
    }
    char *hash = hash_of(&image), *path = objects_path(state, hash),
         *folder = objects_path(state, "");
    int error = files_make_folder(folder, 0700);
    if (!error && fault_of(path, hash))
        error = write_whole(folder, path, &image);
    const char *const to_sync[] = {path, folder, state};
    for (size_t i = 0; lasting && !error && i < sizeof to_sync / sizeof *to_sync; i++)
        error = files_sync(to_sync[i]);
    if (error) {
        text_complain("cannot store an image in %s: %s", folder, strerror(-error));
        free(hash);
    } else if (!lasting) {
        remember(file, describe(hash, path, standing));
    }
    json_decref(standing);
    free(folder);
    free(path);
    elf_free(&image);
    return error ? NULL : hash;
}

static DIR *open_locked(const char *state, int lock)
{
    char *path = objects_path(state, "");
    DIR *folder = opendir(path);
    free(path);
    if (!folder || flock(dirfd(folder), lock) == 0)
        return folder;
    closedir(folder);
    return NULL;
}

void objects_collect(const char *state, const json_t *wanted)
{
    const char *file;
    json_t *description;
    void *next;
    json_object_foreach_safe (known, next, file, description)
        if (!json_object_get(wanted, json_string_value(json_array_get(description, 0))))
            json_object_del(known, file);
    DIR *folder = open_locked(state, LOCK_EX | LOCK_NB);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.' && !json_object_get(wanted, entry->d_name))
            unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
}

void objects_hold(const char *state)
{
    static DIR *held;
    if (!held)
        held = open_locked(state, LOCK_SH);
}
