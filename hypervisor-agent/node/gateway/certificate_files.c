#include "node/gateway/certificate_files.h"

#include "abi/bounds.h"
#include "app/files.h"
#include "host/host.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define CERTBOT_CHAIN "fullchain.pem"
#define CERTBOT_KEY "privkey.pem"
#define MAX_FILE_SIZE SURE_MIB
#define FNV_PRIME 0x100000001b3

/* A broken link, or a name in a folder that is closed to us, is a fault to report. */
static bool may_exist(int folder, const char *name)
{
    return !fstatat(folder, name, &(struct stat){0}, AT_SYMLINK_NOFOLLOW) ||
           (errno != ENOENT && errno != ENOTDIR);
}

static uint64_t add_version(uint64_t version, int folder, const char *name)
{
    struct stat file = {0};
    int error = fstatat(folder, name, &file, 0) ? errno : 0;
    const uint64_t facts[] = {error,        file.st_dev,         file.st_ino,
                              file.st_size, file.st_ctim.tv_sec, file.st_ctim.tv_nsec};
    for (size_t i = 0; i < sizeof facts / sizeof *facts; i++)
        version = (version ^ facts[i]) * FNV_PRIME;
    return version;
}

static bool is_one_of_certbots(const char *name)
{
    return !strcmp(name, CERTBOT_KEY) || !strcmp(name, "cert.pem") || !strcmp(name, "chain.pem");
}

/* Names the files that an entry of the folder stands for, if any. */
static struct certificate_files files_of(int folder, const char *name)
{
    char *inner = host_format("%s/" CERTBOT_CHAIN, name);
    if (may_exist(folder, inner))
        return (struct certificate_files){inner, host_format("%s/" CERTBOT_KEY, name), 0};
    free(inner);

    const char *ending = strrchr(name, '.');
    if (!ending || (strcmp(ending, ".crt") != 0 && strcmp(ending, ".pem") != 0) ||
        (is_one_of_certbots(name) && may_exist(folder, CERTBOT_CHAIN)))
        return (struct certificate_files){0};
    char *key = !strcmp(name, CERTBOT_CHAIN) && may_exist(folder, CERTBOT_KEY)
                    ? host_format(CERTBOT_KEY)
                    : host_format("%.*s.key", (int)(ending - name), name);
    if (!may_exist(folder, key)) {
        free(key);
        key = host_format("%s", name);
    }
    return (struct certificate_files){host_format("%s", name), key, 0};
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && strcmp(entry->d_name, "lost+found") != 0;
}

int certificate_files_find(int folder, void (*found)(const struct certificate_files *files))
{
    struct dirent **entries;
    int count = scandirat(folder, ".", &entries, is_visible, alphasort);
    if (count < 0)
        return -errno;
    for (int i = 0; i < count; i++) {
        struct certificate_files files = files_of(folder, entries[i]->d_name);
        if (files.chain) {
            uint64_t of_chain = add_version(FNV_PRIME, folder, files.chain);
            files.version = add_version(of_chain, folder, files.key) | 1ULL << 63;
            found(&files);
        }
        free(files.chain);
        free(files.key);
        free(entries[i]);
    }
    free(entries);
    return 0;
}

const char *certificate_files_read(int folder, const char *name, char **text)
{
    *text = NULL;
    int file = openat(folder, name, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (file < 0)
        return strerror(errno);
    struct stat facts;
    char *data;
    size_t size;
    bool is_plain = !fstat(file, &facts) && S_ISREG(facts.st_mode);
    int error = is_plain ? files_read(file, MAX_FILE_SIZE, &data, &size) : 0;
    close(file);
    if (!is_plain || error)
        return error ? strerror(-error) : "Not a plain file";
    *text = host_format("%.*s", (int)size, data);
    free(data);
    return NULL;
}
