/* Acknowledges, answers, and recognises a message that comes again (RFC 7252, 4.5 and 5.2). */
#include "coap/parts.h"

#include "contract/orders.h"
#include "core/gcra.h"

#include <stdlib.h>
#include <string.h>

#define EXCHANGE_LIFETIME (247 * SURE_SECOND)
#define PATIENCE 0.5 /* seconds; a client sends again after two */
/* Of one client. */
#define MAX_REMEMBERED 64
#define MAX_ANSWERS_KEPT 8
#define MAX_UNANSWERED 32

struct turn {
    struct remote *remote;
    uint64_t began;
    coap_mid_t id;
    uint8_t token[8], token_size;
    uint8_t unwanted; /* classes of answer, as in RFC 7967 */
    bool is_confirmable, is_acknowledged, is_answered;
    struct answer *kept; /* with its data after it */
    ev_timer patience;
    TAILQ_ENTRY(turn) entry;
};

/* To send on a closed session, libcoap would start a handshake of its own. */
static coap_pdu_t *new_pdu(const struct turn *turn, coap_pdu_type_t type, coap_pdu_code_t code)
{
    coap_session_t *session = turn->remote->session;
    if (libcoap.session_get_state(session) != COAP_SESSION_STATE_ESTABLISHED)
        return NULL;
    coap_mid_t id = type == COAP_MESSAGE_ACK ? turn->id : libcoap.new_message_id(session);
    return libcoap.pdu_init(type, code, id, libcoap.session_max_pdu_size(session));
}

static void acknowledge(struct turn *turn)
{
    turn->is_acknowledged = true;
    coap_pdu_t *pdu = new_pdu(turn, COAP_MESSAGE_ACK, COAP_EMPTY_CODE);
    if (pdu)
        libcoap.send(turn->remote->session, pdu);
}

static void on_slow(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    acknowledge(timer->data);
}

static bool add_number(coap_pdu_t *pdu, coap_option_num_t option, uint64_t value)
{
    uint8_t bytes[sizeof value];
    size_t size = libcoap.encode_var_safe8(bytes, sizeof bytes, value);
    return libcoap.add_option(pdu, option, size, bytes);
}

static bool add_block(coap_pdu_t *pdu, coap_option_num_t option, struct block block)
{
    return !block.is_present ||
           add_number(pdu, option, block.number << 4 | block.has_more << 3 | block.exponent);
}

static void send_answer(const struct turn *turn, coap_pdu_type_t type, const struct answer *answer)
{
    bool may_be_cached = answer->code == COAP_RESPONSE_CODE_CONTENT ||
                         answer->code == COAP_RESPONSE_CODE_VALID ||
                         COAP_RESPONSE_CLASS(answer->code) != 2;
    coap_pdu_t *pdu = new_pdu(turn, type, answer->code);
    if (pdu && libcoap.add_token(pdu, turn->token_size, turn->token) &&
        (!answer->etag || add_number(pdu, COAP_OPTION_ETAG, answer->etag)) &&
        (!answer->has_format || add_number(pdu, COAP_OPTION_CONTENT_FORMAT, answer->format)) &&
        (!may_be_cached || add_number(pdu, COAP_OPTION_MAXAGE, answer->max_age)) &&
        add_block(pdu, COAP_OPTION_BLOCK2, answer->block2) &&
        add_block(pdu, COAP_OPTION_BLOCK1, answer->block1) &&
        (!answer->size2 || add_number(pdu, COAP_OPTION_SIZE2, answer->size2)) &&
        (!answer->size1 || add_number(pdu, COAP_OPTION_SIZE1, answer->size1)) &&
        libcoap.add_data(pdu, answer->size, (const uint8_t *)answer->data))
        libcoap.send(turn->remote->session, pdu);
    else
        libcoap.delete_pdu(pdu);
}

/* libcoap keeps each for up to 93 s, and does not say when it lets go. So their rate is bounded. */
static bool may_confirm(struct remote *remote)
{
    static _Atomic uint64_t everyone;
    uint64_t now = node_clock();
    return !gcra_take(&remote->confirming, (struct sure_rate){SURE_SECOND, 16 * SURE_SECOND},
                      now) &&
           !gcra_take(&everyone, (struct sure_rate){SURE_SECOND / 64, 16 * SURE_SECOND}, now);
}

static void keep(struct turn *turn, const struct answer *answer)
{
    if (!(turn->kept = malloc(sizeof *answer + answer->size)))
        return;
    *turn->kept = *answer;
    if (answer->size)
        turn->kept->data = memcpy(turn->kept + 1, answer->data, answer->size);
}

static void let_go(struct turn *turn)
{
    ev_timer_stop(EV_DEFAULT, &turn->patience);
    TAILQ_REMOVE(&turn->remote->turns, turn, entry);
    turn->remote = NULL;
    free(turn->kept);
    if (turn->is_answered)
        free(turn);
}

/* Returns how many are not answered yet. */
static size_t forget_old(struct remote *remote)
{
    size_t answered = 0, unanswered = 0;
    for (struct turn *turn = TAILQ_FIRST(&remote->turns), *next; turn; turn = next) {
        next = TAILQ_NEXT(turn, entry);
        if (!turn->is_answered) {
            unanswered++;
        } else if (++answered > MAX_REMEMBERED) {
            let_go(turn);
        } else if (answered > MAX_ANSWERS_KEPT) {
            free(turn->kept);
            turn->kept = NULL;
        }
    }
    return unanswered;
}

void turn_answer(struct turn *turn, const struct answer *answer)
{
    struct remote *remote = turn->remote;
    if (!remote) {
        free(turn);
        return;
    }
    ev_timer_stop(EV_DEFAULT, &turn->patience);
    turn->is_answered = true;
    TAILQ_REMOVE(&remote->turns, turn, entry);
    TAILQ_INSERT_HEAD(&remote->turns, turn, entry);
    bool owes_acknowledgement = turn->is_confirmable && !turn->is_acknowledged;
    if (turn->unwanted & 1 << (COAP_RESPONSE_CLASS(answer->code) - 1)) {
        if (owes_acknowledgement)
            acknowledge(turn);
    } else if (owes_acknowledgement) {
        keep(turn, answer);
        send_answer(turn, COAP_MESSAGE_ACK, turn->kept ? turn->kept : answer);
    } else {
        bool confirms = turn->is_confirmable && may_confirm(remote);
        send_answer(turn, confirms ? COAP_MESSAGE_CON : COAP_MESSAGE_NON, answer);
    }
}

/* A program that gets another's port may hit on its message ID, but hardly on its token too. */
static struct turn *find(struct remote *remote, coap_mid_t id, coap_bin_const_t token, uint64_t now)
{
    struct turn *turn;
    TAILQ_FOREACH (turn, &remote->turns, entry)
        if (turn->id == id && now - turn->began < EXCHANGE_LIFETIME &&
            turn->token_size == token.length && !memcmp(turn->token, token.s, token.length))
            break;
    return turn;
}

static void answer_again(struct turn *turn)
{
    if (turn->kept)
        send_answer(turn, COAP_MESSAGE_ACK, turn->kept);
    else if (turn->is_confirmable && (turn->is_acknowledged || !turn->is_answered))
        acknowledge(turn);
}

struct turn *turn_begin(struct remote *remote, const coap_pdu_t *request)
{
    uint64_t now = node_clock();
    coap_pdu_type_t type = libcoap.pdu_get_type(request);
    coap_mid_t id = libcoap.pdu_get_mid(request);
    coap_bin_const_t token = libcoap.pdu_get_token(request);
    struct turn *turn = find(remote, id, token, now);
    if (type == COAP_MESSAGE_ACK || token.length > sizeof turn->token)
        return NULL;
    if (turn) {
        answer_again(turn);
        return NULL;
    }
    size_t unanswered = forget_old(remote);
    if (!(turn = malloc(sizeof *turn)))
        return NULL;
    *turn = (struct turn){.remote = remote,
                          .began = now,
                          .id = id,
                          .token_size = token.length,
                          .is_confirmable = type == COAP_MESSAGE_CON};
    memcpy(turn->token, token.s, token.length);
    coap_opt_iterator_t options;
    const coap_opt_t *unwanted = libcoap.check_option(request, COAP_OPTION_NORESPONSE, &options);
    if (unwanted && libcoap.opt_length(unwanted))
        turn->unwanted = *libcoap.opt_value(unwanted);
    TAILQ_INSERT_HEAD(&remote->turns, turn, entry);
    ev_timer_init(&turn->patience, on_slow, PATIENCE, 0);
    turn->patience.data = turn;
    if (turn->is_confirmable)
        ev_timer_start(EV_DEFAULT, &turn->patience);
    if (unanswered < MAX_UNANSWERED)
        return turn;
    struct answer refusal = mapping_failure(HTTP_OVERLOADED);
    turn_answer(turn, &refusal);
    return NULL;
}

struct remote *turn_remote(const struct turn *turn)
{
    return turn->remote;
}

/* Their requests go on, so a client may send and hang up. */
void turns_forget(struct remote *remote)
{
    for (struct turn *turn = TAILQ_FIRST(&remote->turns), *next; turn; turn = next) {
        next = TAILQ_NEXT(turn, entry);
        let_go(turn);
    }
}
