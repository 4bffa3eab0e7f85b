/* Shares a trunk out: among domains, and within each between messages and large bodies. */
#include "peer/trunk.h"

#include <stdlib.h>
#include <string.h>

#define LANE_TURN (32 * SURE_KIB)
#define WRITE_PER_TURN (256 * SURE_KIB)
/* Of large bodies, on their way at once. It is all that a small message can find ahead of it. */
#define WINDOW SURE_MIB
/* Quotas keep a lane far below this, unless the peer goes on asking and never reads. */
#define MAX_LANE (512 * SURE_MIB)
#define OUT_OF_MEMORY "this node has no memory for what it has to send"

/* A large body, which the TCP stack may need for longer than its errand does. */
struct cargo {
    struct socket_loan loan; /* first */
    struct body body;
};

struct lane *trunk_lane(struct trunk *trunk, struct domain *domain)
{
    size_t number = domain->number;
    if (number >= trunk->lane_count) {
        struct lane **lanes = reallocarray(trunk->lanes, number + 1, sizeof(struct lane *));
        if (!lanes)
            return NULL;
        trunk->lanes = lanes;
        while (trunk->lane_count <= number)
            lanes[trunk->lane_count++] = NULL;
    }
    struct lane **lane = &trunk->lanes[number];
    if (!*lane && (*lane = calloc(1, sizeof **lane))) {
        (*lane)->domain = domain;
        TAILQ_INIT(&(*lane)->sending);
    }
    return *lane;
}

static bool make_room(struct lane *lane, size_t more)
{
    if (lane->end + more <= lane->capacity)
        return true;
    size_t size = lane->end - lane->start, capacity = 2 * (size + more);
    char *frames = size < MAX_LANE ? malloc(capacity) : NULL;
    if (!frames)
        return false;
    if (size)
        memcpy(frames, lane->frames + lane->start, size);
    free(lane->frames);
    lane->frames = frames;
    lane->start = 0;
    lane->end = size;
    lane->capacity = capacity;
    return true;
}

void trunk_send(struct trunk *trunk, struct lane *lane, const struct frame *message)
{
    size_t length = frame_length(message);
    lane->queued += length;
    if (!make_room(lane, length)) {
        trunk_fail(trunk, OUT_OF_MEMORY);
        return;
    }
    if (lane->start == lane->end)
        TAILQ_INSERT_TAIL(&trunk->talking, lane, talking);
    frame_write(lane->frames + lane->end, message);
    lane->end += length;
    lane_holdings(lane)->bytes += length;
    trunk_touch(trunk);
}

void trunk_signal(struct trunk *trunk, struct lane *lane, enum frame_kind kind, uint64_t call)
{
    trunk_send(trunk, lane, &(struct frame){.header = {.kind = kind, .call = call}});
}

static void free_cargo(struct socket_loan *loan)
{
    body_free(&((struct cargo *)loan)->body);
    free(loan);
}

void sending_offer(struct errand *errand, struct body *body)
{
    if (!(errand->cargo = malloc(sizeof *errand->cargo))) {
        trunk_fail(errand->trunk, OUT_OF_MEMORY);
        return;
    }
    *errand->cargo = (struct cargo){{1, free_cargo}, *body};
    *body = (struct body){0};
    errand->state = BODY_OFFERED;
    errand->sent = 0;
}

void sending_begin(struct errand *errand)
{
    struct lane *lane = errand->lane;
    if (TAILQ_EMPTY(&lane->sending))
        TAILQ_INSERT_TAIL(&errand->trunk->carrying, lane, carrying);
    TAILQ_INSERT_TAIL(&lane->sending, errand, turn);
    errand->state = BODY_SENDING;
    trunk_touch(errand->trunk);
}

void sending_stop(struct errand *errand, struct body *body)
{
    struct lane *lane = errand->lane;
    if (errand->state == BODY_SENDING) {
        TAILQ_REMOVE(&lane->sending, errand, turn);
        if (TAILQ_EMPTY(&lane->sending))
            TAILQ_REMOVE(&errand->trunk->carrying, lane, carrying);
    }
    if (body) {
        *body = errand->cargo->body;
        errand->cargo->body = (struct body){0};
    }
    socket_loan_drop(&errand->cargo->loan);
    errand->cargo = NULL;
    errand->state = BODY_NONE;
}

/* Whole frames, and at least one. */
static size_t turn_of(const struct lane *lane)
{
    if (lane->end - lane->start <= LANE_TURN)
        return lane->end - lane->start;
    size_t size = 0;
    while (size < LANE_TURN) {
        struct frame_header header;
        memcpy(&header, lane->frames + lane->start + size, sizeof header);
        size += sizeof header + header.size;
    }
    return size;
}

static size_t write_frames(struct trunk *trunk, bool *made_room)
{
    struct lane *lane = TAILQ_FIRST(&trunk->talking);
    if (!lane || transport_is_blocked(&trunk->transport))
        return 0;
    *made_room |= lane->domain && !TAILQ_EMPTY(&lane->domain->backlog);
    size_t size = turn_of(lane);
    transport_write(&trunk->transport, lane->frames + lane->start, size, NULL);
    lane->start += size;
    lane->written += size;
    lane_holdings(lane)->bytes -= size;
    TAILQ_REMOVE(&trunk->talking, lane, talking);
    if (lane->start < lane->end)
        TAILQ_INSERT_TAIL(&trunk->talking, lane, talking);
    else
        lane->start = lane->end = 0;
    return size;
}

static size_t write_data(struct trunk *trunk, bool *made_room)
{
    struct lane *lane = TAILQ_FIRST(&trunk->carrying);
    if (!lane || trunk->unreceipted >= WINDOW || transport_is_blocked(&trunk->transport))
        return 0;
    struct errand *errand = TAILQ_FIRST(&lane->sending);
    struct cargo *cargo = errand->cargo;
    size_t size = sure_min(cargo->body.size - errand->sent, FRAME_MAX_BODY);
    struct frame_header header = {size, FRAME_DATA, errand->id};
    transport_write(&trunk->transport, (char *)&header, sizeof header, NULL);
    transport_write(&trunk->transport, cargo->body.data + errand->sent, size,
                    cargo->body.pool ? &cargo->loan : NULL);
    errand->sent += size;
    trunk->unreceipted += size;

    TAILQ_REMOVE(&trunk->carrying, lane, carrying);
    TAILQ_INSERT_TAIL(&trunk->carrying, lane, carrying);
    TAILQ_REMOVE(&lane->sending, errand, turn);
    TAILQ_INSERT_TAIL(&lane->sending, errand, turn);
    if (errand->sent == cargo->body.size) {
        sending_stop(errand, NULL);
        trunk->role->sent(errand);
        *made_room = true;
    }
    return size;
}

bool sending_flush(struct trunk *trunk)
{
    bool made_room = false;
    size_t total = 0, size;
    do {
        /* Whichever finds the socket full goes first next time, so neither can starve. */
        size = trunk->is_data_next ? write_data(trunk, &made_room) : 0;
        size_t frames = write_frames(trunk, &made_room);
        if (frames || size)
            trunk->is_data_next = frames;
        else
            size = write_data(trunk, &made_room);
        total += size += frames;
    } while (size && total < WRITE_PER_TURN);
    if (total)
        trunk->idle_ticks = 0;
    transport_flush(&trunk->transport);
    return made_room || size;
}

static void trim(struct lane *lane, bool is_closing)
{
    if (lane->start < lane->end && !is_closing)
        return;
    lane_holdings(lane)->bytes -= lane->end - lane->start;
    free(lane->frames);
    lane->frames = NULL;
    lane->start = lane->end = lane->capacity = 0;
}

void sending_trim(struct trunk *trunk)
{
    bool is_closing = trunk->transport.fault;
    trim(&trunk->own_lane, is_closing);
    for (size_t i = 0; i < trunk->lane_count; i++) {
        if (trunk->lanes[i])
            trim(trunk->lanes[i], is_closing);
        if (is_closing)
            free(trunk->lanes[i]);
    }
    if (is_closing)
        free(trunk->lanes);
}
