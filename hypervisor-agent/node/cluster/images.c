/* Images travel by their hash, so it does not matter which peer one comes from. */
#include "node/cluster/inner.h"

#include "app/files.h"
#include "app/text.h"
#include "host/host.h"
#include "node/cluster/base64.h"
#include "state/dossier.h"
#include "state/objects.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PIECE (3 * SURE_MIB)
#define PIECE_SECONDS 60

struct fetch {
    struct waiter waiter;
    json_t *missing; /* a set, whose first is under way */
    const struct peer *source;
    int file;
    bool has_all;
};

static json_t *missing_images(const json_t *dossier)
{
    json_t *hashes = json_object(), *value;
    dossier_add_images(dossier, hashes);
    const char *hash;
    void *next;
    json_object_foreach_safe (hashes, next, hash, value) {
        char *path = objects_path(agent.loader.options->state_path, hash);
        if (!access(path, F_OK))
            json_object_del(hashes, hash);
        free(path);
    }
    return hashes;
}

bool cluster_lacks_images(const json_t *dossier)
{
    json_t *missing = cluster_is_on() ? missing_images(dossier) : NULL;
    bool lacks = json_object_size(missing);
    json_decref(missing);
    return lacks;
}

static const char *current_hash(const struct fetch *fetch)
{
    return json_object_iter_key(json_object_iter(fetch->missing));
}

static asking_callback on_piece;

static void ask_for_piece(struct fetch *fetch)
{
    json_t *request = json_pack("{ss ss sI}", "command", "image", "hash", current_hash(fetch),
                                "offset", (json_int_t)lseek(fetch->file, 0, SEEK_CUR));
    asking_ask(fetch->source, request, PIECE_SECONDS, on_piece, fetch);
    json_decref(request);
}

static void drop_current(struct fetch *fetch)
{
    json_object_del(fetch->missing, current_hash(fetch));
    fetch->source = NULL;
}

static void try_next_source(struct fetch *fetch)
{
    while (json_object_size(fetch->missing)) {
        fetch->source = fetch->source ? TAILQ_NEXT(fetch->source, entry) : TAILQ_FIRST(&peers);
        if (!fetch->source) {
            fetch->has_all = false;
            drop_current(fetch);
        } else if (fetch->source != self && fetch->source->joined && !ftruncate(fetch->file, 0) &&
                   !lseek(fetch->file, 0, SEEK_SET)) {
            ask_for_piece(fetch);
            return;
        }
    }
    fetch->waiter.done(fetch->waiter.context, fetch->has_all);
    close(fetch->file);
    json_decref(fetch->missing);
    free(fetch);
}

static bool store(const struct fetch *fetch)
{
    char *path = host_format("/proc/self/fd/%d", fetch->file);
    char *hash = objects_add(agent.loader.options->state_path, path, true);
    bool is_right = hash && !strcmp(hash, current_hash(fetch));
    free(hash);
    free(path);
    return is_right;
}

static void on_piece(void *context, const struct peer *peer, const json_t *answer)
{
    (void)peer;
    struct fetch *fetch = context;
    const char *text = json_string_value(json_object_get(answer, "result"));
    size_t size;
    char *bytes = base64_decode(text, &size);
    bool is_written = text && !host_write(fetch->file, bytes, size);
    free(bytes);
    if (is_written && size == PIECE) {
        ask_for_piece(fetch);
        return;
    }
    if (is_written && store(fetch))
        drop_current(fetch);
    try_next_source(fetch);
}

static void on_start(int events, void *fetch)
{
    (void)events;
    try_next_source(fetch);
}

void cluster_fetch_images(const json_t *dossier, struct waiter waiter)
{
    struct fetch *fetch = host_calloc(1, sizeof *fetch);
    *fetch = (struct fetch){waiter, missing_images(dossier), NULL,
                            memfd_create("sure-image", MFD_CLOEXEC), true};
    ev_once(EV_DEFAULT, -1, 0, 0, on_start, fetch);
}

bool images_obey(struct client *client, const json_t *request)
{
    const char *hash = commands_text(request, "hash");
    char *path = objects_path(agent.loader.options->state_path, hash),
         *bytes = host_calloc(PIECE, 1);
    int file = text_made_of(hash, TEXT_DIGITS "abcdef") ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    ssize_t size = pread(file, bytes, PIECE, dossier_number(request, "offset"));
    if (size >= 0) {
        char *text = base64_encode(bytes, size);
        control_answer(client, json_string_nocheck(text));
        free(text);
    }
    if (file >= 0)
        close(file);
    free(bytes);
    free(path);
    return size >= 0;
}
