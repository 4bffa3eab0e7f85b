#include "node/monitoring/endings.h"

#include "core/tally.h"
#include "core/trace.h"

#include <stdio.h>
#include <string.h>

const char *const endings_names[SURE_ENDINGS] = {
    [SURE_ENDING_2XX] = "2xx",
    [SURE_ENDING_3XX] = "3xx",
    [SURE_ENDING_4XX] = "4xx",
    [SURE_ENDING_5XX] = "5xx",
    [SURE_ENDING_DENIED] = "denied",
    [SURE_ENDING_FILTERED] = "filtered",
    [SURE_ENDING_TOO_LARGE] = "too_large",
    [SURE_ENDING_RATE_LIMITED] = "rate_limited",
    [SURE_ENDING_CRASHED] = "crashed",
    [SURE_ENDING_OVERLOADED] = "overloaded",
    [SURE_ENDING_TIMEOUT] = "timeout",
    [SURE_ENDING_ABANDONED] = "abandoned",
    [SURE_ENDING_FAILED] = "failed",
};

static void spell(char *out, const char *text, size_t most, const char *otherwise)
{
    memcpy(out, otherwise, strlen(otherwise) + 1);
    for (size_t i = 0; i < most && text[i]; i++) {
        unsigned char c = text[i];
        out += c > ' ' && c <= '~' && !strchr("%\"\\?", c) ? sprintf(out, "%c", c)
                                                           : sprintf(out, "%%%02X", c);
    }
}

void endings_spell_entry(struct entry_texts *texts, const struct sure_entry *entry, bool is_http)
{
    spell(texts->method, entry->method, sizeof entry->method, "POST");
    spell(texts->path, entry->path, sizeof entry->path, "/");
    spell(texts->client, entry->client, is_http ? sizeof entry->client : 0, "");
    *trace_write_hex(texts->trace, entry->trace, sizeof entry->trace) = 0;
    enum sure_ending ending = tally_ending(entry->status);
    texts->failure = ending > SURE_ENDING_5XX ? endings_names[ending] : NULL;
}
