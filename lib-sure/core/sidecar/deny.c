/* Refuses any body that holds one of the listed texts. One step for each byte (Aho-Corasick). */
#include "core/sidecar/sidecar.h"

#include <string.h>

#define STATES SURE_MAX_SETTING /* the start, and at most one for each byte of the texts */
#define FOUND STATES

static uint16_t next[STATES][256];

/* A text that begins with another can never be the first to be found, so it adds nothing. */
static void add_text(const unsigned char *text, uint16_t *states)
{
    uint16_t state = 0;
    for (; text[1] && state != FOUND; state = next[state][*text++]) {
        if (next[state][*text])
            continue;
        memset(next[*states], 0, sizeof *next);
        next[state][*text] = (*states)++;
    }
    if (state != FOUND)
        next[state][*text] = FOUND;
}

/* Nearest the start first, each state learns from the longest of its suffixes that is a state. */
static void add_fallbacks(void)
{
    static struct {
        uint16_t state, suffix;
    } queue[STATES];
    for (size_t head = 0, tail = 1; head < tail; head++) {
        uint16_t *row = next[queue[head].state];
        for (size_t byte = 0; byte < 256; byte++) {
            uint16_t fallback = head ? next[queue[head].suffix][byte] : 0;
            if (!row[byte] || fallback == FOUND) {
                row[byte] = fallback;
            } else if (row[byte] != FOUND) {
                queue[tail].state = row[byte];
                queue[tail++].suffix = fallback;
            }
        }
    }
}

static void configure(struct sidecar_setting setting)
{
    uint16_t states = 1;
    memset(next[0], 0, sizeof *next);
    for (size_t at = 0; at < setting.size; at++)
        if (!at || !setting.texts[at - 1])
            add_text((const unsigned char *)setting.texts + at, &states);
    add_fallbacks();
}

static int admit(struct sidecar *sidecar, const struct sidecar_passage *passage)
{
    (void)sidecar;
    const unsigned char *body = (const unsigned char *)passage->message->body;
    size_t size = passage->message->body_size, state = 0;
    for (size_t at = 0; at < size; at++) {
        /* Most bytes begin no text, and these steps do not wait for each other. */
        while (!state && at + 1 < size && !next[0][body[at]])
            at++;
        if ((state = next[state][body[at]]) == FOUND)
            return -EPERM;
    }
    return 0;
}

SIDECAR_FILTER(deny, .configure = configure, .admit = admit);
