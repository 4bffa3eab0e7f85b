#include "node/sidecar.h"

#include "app/filters.h"
#include "host/host.h"

#include <stdlib.h>

/* Versions with the same limit share its word, so a deploy gives no new burst. */
static struct limit {
    const struct subject *subject;
    const struct sure_rate_words *words;
    struct sure_rate rate;
    uint32_t users;
} * limits;
static uint32_t limit_count;

static struct sure_rate rate_of(const struct function *function)
{
    const struct app_function *spec = function->program.spec;
    return (struct sure_rate){spec->rate_cost, spec->rate_cost * spec->burst};
}

static uint32_t find_limit(struct limit wanted)
{
    uint32_t unused = limit_count;
    for (uint32_t i = limit_count; i--;) {
        const struct limit *limit = &limits[i];
        if (!limit->users)
            unused = i;
        else if (limit->subject == wanted.subject && limit->words == wanted.words &&
                 limit->rate.cost == wanted.rate.cost && limit->rate.burst == wanted.rate.burst)
            return i;
    }
    if (unused == limit_count)
        limits = host_grow(limits, limit_count++, sizeof *limits);
    limits[unused] = wanted;
    return unused;
}

void sidecar_open(struct function *function)
{
    const struct app_function *spec = function->program.spec;
    function->subject = accounts_subject(function->program.app->name, spec->name);
    if (!spec->rate_cost)
        return;
    struct sure_rate rate = rate_of(function);
    struct sure_rate_words *words = spec->kind == SERVICE_INSTANCE
                                        ? sure_pool_rate_words(function->domain->port.pool.base)
                                        : &accounts_board(NULL)->rate_words;
    function->rate_word = find_limit((struct limit){function->subject, words, rate, 0});
    _Atomic uint64_t *word = sure_rate_word(words, function->rate_word);
    /* No honest caller leaves it so far ahead. */
    if (!limits[function->rate_word].users++ ||
        gcra_excess(*word, node_clock() + SURE_SECOND, rate.burst))
        *word = 0;
}

void sidecar_close(struct function *function)
{
    if (function->program.spec->rate_cost)
        limits[function->rate_word].users--;
}

static uint32_t entry_uses_of(const struct function *function)
{
    return SURE_ENTRY_SPAN | (function->program.spec->has_access_log ? SURE_ENTRY_LINE : 0);
}

struct sure_policy sidecar_policy(const struct function *caller, uint32_t target,
                                  struct sure_policy policy)
{
    const struct function *callee = accounts_local_callee(caller, target);
    if (callee)
        policy.entry_uses = entry_uses_of(callee);
    if (callee && callee->program.spec->kind == SERVICE_INSTANCE) {
        policy.rate = rate_of(callee);
        policy.rate_word = callee->rate_word;
    }
    return policy;
}

struct board_service sidecar_for_gateway(const struct function *function)
{
    if (function->program.spec->kind == SERVICE_STORE)
        return (struct board_service){0};
    return (struct board_service){rate_of(function), function->rate_word, entry_uses_of(function),
                                  accounts_number(accounts_find(function->subject, NULL))};
}

uint64_t sidecar_random(void)
{
    uint64_t random;
    arc4random_buf(&random, sizeof random);
    return random;
}

void sidecar_start(struct instance *instance)
{
    const struct app_function *spec = instance->function->program.spec;
    instance->function->subject->starts += !instance->is_seed;
    const char *name;
    for (uint32_t place = 0; spec->filter_count && sidecar_filter_at(place, &name); place++) {
        struct sure_setting setting;
        size_t size = filters_setting(spec, place, &setting);
        if (size)
            instance_send(instance, SURE_CONTROL_SETTING, &setting,
                          offsetof(struct sure_setting, texts) + size);
    }
}
