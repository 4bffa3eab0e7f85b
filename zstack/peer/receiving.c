/* Takes a trunk's frames apart, and reads each large body straight into its domain's pool. */
#include "peer/trunk.h"

#include <stdlib.h>
#include <string.h>

#define RECEIPT_EVERY (128 * SURE_KIB)

static struct errand_list waiting = TAILQ_HEAD_INITIALIZER(waiting);
static bool may_have_room;

void receiving_reconsider(void)
{
    may_have_room = true;
}

void receiving_expect(struct errand *errand, size_t size, enum share share)
{
    errand->state = BODY_WAITING;
    errand->size = size;
    errand->share = share;
    TAILQ_INSERT_TAIL(&waiting, errand, turn);
    may_have_room = true;
}

void receiving_stop(struct errand *errand)
{
    if (errand->state == BODY_WAITING)
        TAILQ_REMOVE(&waiting, errand, turn);
    if (errand->trunk->data_for == errand)
        errand->trunk->data_for = NULL;
    body_free(&errand->arriving);
    errand->state = BODY_NONE;
}

static bool claim(struct errand *errand)
{
    struct domain *domain = errand->lane->domain;
    enum pool_reach reach = errand->share == REPLIES_SHARE ? POOL_WHOLE : POOL_SPARE_RESERVE;
    if (domain)
        return !body_move_to_pool(&errand->arriving, &domain->port.pool, errand->size, reach);
    errand->arriving = (struct body){.data = malloc(errand->size), .capacity = errand->size};
    return errand->arriving.data;
}

bool receiving_admit(void)
{
    if (!may_have_room)
        return false;
    may_have_room = false;
    /* They stay listed meanwhile, since the end of one call may end another. */
    struct errand *errand = TAILQ_FIRST(&waiting);
    bool has_refused = false;
    while (errand) {
        struct errand *next = TAILQ_NEXT(errand, turn);
        if (2 * lane_holdings(errand->lane)->steps >= errand->share * QUOTA_STEPS) {
            errand = next;
        } else if (claim(errand)) {
            TAILQ_REMOVE(&waiting, errand, turn);
            errand->state = BODY_ARRIVING;
            errand_charge(errand,
                          (struct holdings){errand->charged.bytes, pool_steps(errand->size)});
            trunk_signal(errand->trunk, errand->lane, FRAME_GO, errand->id);
            errand = next;
        } else {
            receiving_stop(errand);
            errand->trunk->role->arrived(errand, -EBUSY);
            has_refused = true;
            errand = TAILQ_FIRST(&waiting);
        }
    }
    return has_refused;
}

/* Where the next byte of FRAME_DATA goes. */
static char *data_place(const struct trunk *trunk)
{
    return trunk->data_for->arriving.data + trunk->data_for->arriving.size;
}

static void count_data(struct trunk *trunk, size_t size)
{
    trunk->data_left -= size;
    if ((trunk->receipt_due += size) >= RECEIPT_EVERY) {
        trunk_signal(trunk, &trunk->own_lane, FRAME_RECEIPT, trunk->receipt_due);
        trunk->receipt_due = 0;
    }
    struct errand *errand = trunk->data_for;
    if (!errand)
        return;
    errand->arriving.size += size;
    if (!trunk->data_left)
        trunk->data_for = NULL;
    if (errand->arriving.size == errand->size) {
        errand->state = BODY_NONE;
        trunk->role->arrived(errand, 0);
    }
}

/* A call that has ended here may not have at the peer, so what comes for it is let pass. */
static bool hear(struct trunk *trunk, const struct frame *frame)
{
    const struct frame_header *header = &frame->header;
    struct errand *errand = errand_find(trunk, header->call);
    trunk->expects_data = header->kind == FRAME_DATA;
    switch (header->kind) {
    case FRAME_HEARTBEAT:
        return true;
    case FRAME_RECEIPT:
        if (header->call > trunk->unreceipted)
            return false;
        trunk->unreceipted -= header->call;
        trunk_touch(trunk);
        return true;
    case FRAME_GO:
        if (errand && errand->state == BODY_OFFERED)
            sending_begin(errand);
        return true;
    case FRAME_DATA:
        trunk->data_left = header->size;
        if (!errand || errand->state != BODY_ARRIVING)
            return true;
        trunk->data_for = errand;
        return header->size <= errand->size - errand->arriving.size;
    default:
        return trunk->role->hear(trunk, errand, frame);
    }
}

/* Leaves only the start of a frame in the input. */
static void take_input(struct trunk *trunk)
{
    const char *next = trunk->input, *end = next + trunk->input_size;
    while (next < end && !trunk->transport.fault) {
        if (trunk->data_left) {
            size_t size = sure_min(trunk->data_left, end - next);
            if (trunk->data_for)
                memcpy(data_place(trunk), next, size);
            count_data(trunk, size);
            next += size;
            continue;
        }
        struct frame frame;
        ssize_t length = frame_parse(&frame, next, end - next);
        if (length < 0 || (length && !hear(trunk, &frame)))
            trunk_fail(trunk, "it sent a malformed frame");
        if (length <= 0)
            break;
        next += length;
    }
    trunk->input_size = end - next;
    if (next != trunk->input)
        memmove(trunk->input, next, trunk->input_size);
}

static bool read_some(struct trunk *trunk)
{
    if (trunk->data_for) {
        size_t size = transport_read(&trunk->transport, data_place(trunk), trunk->data_left);
        count_data(trunk, size);
        return size;
    }
    size_t room = FRAME_MAX_SIZE - trunk->input_size;
    /* After FRAME_DATA there is likely to be more, which should not pass through the input. */
    if (trunk->expects_data && !trunk->data_left && !trunk->input_size)
        room = sizeof(struct frame_header);
    size_t size = transport_read(&trunk->transport, trunk->input + trunk->input_size, room);
    trunk->input_size += size;
    take_input(trunk);
    return size;
}

void receiving_read(struct trunk *trunk)
{
    while (!trunk->transport.fault && read_some(trunk))
        trunk->silent_ticks = 0;
}
