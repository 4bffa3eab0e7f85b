#include "node/monitoring/survey.h"

#include "host/host.h"
#include "host/usage.h"
#include "node/agent.h"

#include <stdlib.h>

static void gather_release(const struct release *release)
{
    struct instance *instance;
    EACH_FUNCTION (function, release)
        TAILQ_FOREACH (instance, &function->instances, sibling)
            accounts_gather(instance);
}

static void add_instances(struct survey_function *row, const struct function *function)
{
    const struct instance *instance;
    TAILQ_FOREACH (instance, &function->instances, sibling) {
        if (instance->is_seed || !instance->vm)
            continue;
        row->instances[instance->state]++;
        row->queue += meter_queue(instance);
        row->pids = host_grow(row->pids, row->pid_count, sizeof *row->pids);
        row->pids[row->pid_count++] = instance->vm->pid;
    }
}

/* A route's clients show from the start, so that Prometheus sees their first requests as a rise. */
static void add_callers(struct survey_function *row, bool has_route)
{
    const struct account *account;
    SLIST_FOREACH (account, &row->subject->accounts, entry) {
        struct survey_caller caller = {.subject = account->caller};
        accounts_read(account, caller.counts);
        bool is_shown = has_route || account->caller;
        for (size_t ending = 0; ending < SURE_ENDINGS; ending++)
            is_shown |= caller.counts[SURE_TALLY_ENDINGS + ending] != 0;
        if (!is_shown)
            continue;
        row->callers = host_grow(row->callers, row->caller_count, sizeof caller);
        row->callers[row->caller_count++] = caller;
    }
}

static struct survey_function survey_function(const struct site *site, const struct function *live)
{
    const struct subject *subject = live->subject;
    struct survey_function row = {
        .subject = subject,
        .version = site->live->version,
        .starts = subject->starts,
        .crashes = subject->crashes,
        .unsent = subject->unsent,
    };
    const struct release *release;
    LIST_FOREACH (release, &site->releases, entry) {
        const struct function *function =
            release == site->live ? live : release_find(release, subject->function);
        if (function)
            add_instances(&row, function);
    }
    add_callers(&row, live->program.spec->route);
    return row;
}

struct survey survey_take(void)
{
    size_t count = 0;
    const struct site *site;
    const struct release *release;
    TAILQ_FOREACH (site, &agent.sites, entry) {
        LIST_FOREACH (release, &site->releases, entry)
            gather_release(release);
        count += site->live ? site->live->app.function_count : 0;
    }
    struct survey survey = {host_calloc(count, sizeof *survey.functions), 0};
    TAILQ_FOREACH (site, &agent.sites, entry)
        for (size_t i = 0; site->live && i < site->live->app.function_count; i++)
            survey.functions[survey.count++] = survey_function(site, &site->live->functions[i]);
    return survey;
}

void survey_weigh(struct survey *survey)
{
    for (struct survey_function *row = survey->functions; row < survey->functions + survey->count;
         row++)
        for (size_t i = 0; i < row->pid_count; i++)
            row->memory += usage_memory(row->pids[i]);
}

void survey_free(struct survey *survey)
{
    for (size_t i = 0; i < survey->count; i++) {
        free(survey->functions[i].pids);
        free(survey->functions[i].callers);
    }
    free(survey->functions);
}
