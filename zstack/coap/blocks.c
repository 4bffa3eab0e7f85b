/* Keeps half-done transfers, within bounds. Those that have stood still the longest make room. */
#include "coap/parts.h"

#include "abi/bounds.h"

#include <stdlib.h>
#include <string.h>

#define MAX_BYTES (128 * SURE_MIB) /* of all transfers but the latest */
#define MAX_OF_REMOTE 4
#define PATIENCE 93 /* seconds: MAX_TRANSMIT_WAIT */

static TAILQ_HEAD(, blocks) by_age = TAILQ_HEAD_INITIALIZER(by_age);
static size_t bytes;

void blocks_end(struct blocks *blocks)
{
    ev_timer_stop(EV_DEFAULT, &blocks->patience);
    LIST_REMOVE(blocks, of_remote);
    TAILQ_REMOVE(&by_age, blocks, by_age);
    bytes -= blocks->charged;
    body_free(&blocks->body);
    free(blocks);
}

static void on_stalled(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    blocks_end(timer->data);
}

void blocks_touch(struct blocks *blocks)
{
    ev_timer_again(EV_DEFAULT, &blocks->patience);
    TAILQ_REMOVE(&by_age, blocks, by_age);
    bytes -= blocks->charged;
    for (struct blocks *old = TAILQ_FIRST(&by_age), *next; old && bytes > MAX_BYTES; old = next) {
        next = TAILQ_NEXT(old, by_age);
        blocks_end(old);
    }
    blocks->charged = sizeof *blocks + blocks->target_size + blocks->body.capacity;
    bytes += blocks->charged;
    TAILQ_INSERT_TAIL(&by_age, blocks, by_age);
}

struct blocks *blocks_find(struct remote *remote, const struct inquiry *inquiry, bool is_upload)
{
    struct blocks *blocks;
    LIST_FOREACH (blocks, &remote->transfers, of_remote)
        if ((blocks->service ? is_upload && blocks->tag == inquiry->tag : !is_upload) &&
            blocks->target_size == inquiry->target_size &&
            !memcmp(blocks->target, inquiry->head, inquiry->target_size))
            break;
    return blocks;
}

struct blocks *blocks_begin(struct remote *remote, const struct inquiry *inquiry,
                            struct service *upload_to)
{
    struct blocks *blocks = blocks_find(remote, inquiry, upload_to);
    if (!blocks) {
        blocks = LIST_FIRST(&remote->transfers);
        for (size_t count = 1; blocks && count < MAX_OF_REMOTE; count++)
            blocks = LIST_NEXT(blocks, of_remote);
    }
    if (blocks)
        blocks_end(blocks);
    if (!(blocks = malloc(sizeof *blocks + inquiry->target_size)))
        return NULL;
    *blocks = (struct blocks){
        .service = upload_to, .tag = inquiry->tag, .target_size = inquiry->target_size};
    memcpy(blocks->target, inquiry->head, inquiry->target_size);
    ev_timer_init(&blocks->patience, on_stalled, 0, PATIENCE);
    blocks->patience.data = blocks;
    LIST_INSERT_HEAD(&remote->transfers, blocks, of_remote);
    TAILQ_INSERT_TAIL(&by_age, blocks, by_age);
    return blocks;
}
