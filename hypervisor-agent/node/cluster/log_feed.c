/* An app's log for another node's `sure logs`, a piece at a time. */
#include "node/cluster/inner.h"

#include "app/name.h"
#include "host/host.h"
#include "log/log_file.h"
#include "node/cluster/base64.h"
#include "state/dossier.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PIECE SURE_MIB

struct half {
    int file;
    struct stat status;
};

static struct half open_half(const char *app, const char *suffix)
{
    char *path = host_format(LOG_FOLDER "/%s%s", app, suffix);
    struct half half = {.file = openat(agent.loader.options->state, path, O_RDONLY | O_CLOEXEC)};
    fstat(half.file, &half.status);
    free(path);
    return half;
}

/* The reader's place is a file, by its inode, and an offset. One that has gone means the start. */
bool log_feed_obey(struct client *client, const json_t *request)
{
    const char *app = commands_text(request, "app");
    if (!name_check(&name_of_app, "app", app))
        return false;
    struct half older = open_half(app, LOG_OLDER), newer = open_half(app, LOG_NEWER);
    ino_t inode = dossier_number(request, "file");
    off_t offset = dossier_number(request, "offset");
    bool is_past_older =
        older.file < 0 ||
        (newer.file >= 0 && (inode == newer.status.st_ino ||
                             (inode == older.status.st_ino && offset >= older.status.st_size)));
    const struct half *half = is_past_older ? &newer : &older;
    if (inode != half->status.st_ino || offset > half->status.st_size)
        offset = 0;

    char *bytes = host_calloc(PIECE, 1);
    ssize_t size = pread(half->file, bytes, PIECE, offset);
    const char *last = size > 0 ? memrchr(bytes, '\n', size) : NULL;
    size = last ? last + 1 - bytes : 0;
    char *text = base64_encode(bytes, size);
    control_answer(client, json_pack("{sI sI ss}", "file", (json_int_t)half->status.st_ino,
                                     "offset", (json_int_t)offset + size, "lines", text));
    free(text);
    free(bytes);
    close(older.file);
    close(newer.file);
    return true;
}
