/* What the node says of itself. */
#include "node/agent.h"

#include "node/monitoring/survey.h"

const char *const report_state_names[] = {"starting", "running", "draining", "stopping"};

static json_int_t counter(const _Atomic uint64_t *count)
{
    return (json_int_t)atomic_load_explicit(count, memory_order_relaxed);
}

static json_t *describe(const struct function *function, const char *state, json_t *pid)
{
    const struct program *program = &function->program;
    const struct release *release = function->owner;
    return json_pack("{ss* ss ss sI so ss ss ss ss}",            //
                     "node", agent.loader.options->cluster.name, //
                     "app", program->app->name,                  //
                     "function", program->spec->name,            //
                     "version", (json_int_t)release->version,    //
                     "pid", pid,                                 //
                     "state", state,                             //
                     "vmm", program->backend->name,              //
                     "gate", template_gate_names[program->gate], //
                     "domain", function->domain->name);
}

static json_t *describe_instance(const struct instance *instance)
{
    const struct sure_counters *counters = &domain_seat(&instance->member)->counters;
    json_t *row = describe(instance->function, report_state_names[instance->state],
                           json_integer(instance->vm->pid));
    json_object_update_new(row, json_pack("{sb sI sI sI sI sI}",                    //
                                          "emulated", instance->vm->emulated,       //
                                          "requests", counter(&counters->requests), //
                                          "calls", counter(&counters->calls),       //
                                          "errors", counter(&counters->errors),     //
                                          "bytes_in", counter(&counters->bytes_in), //
                                          "bytes_out", counter(&counters->bytes_out)));
    return row;
}

static void add_rows(json_t *rows, const struct release *release)
{
    EACH_FUNCTION (function, release) {
        const struct instance *instance;
        TAILQ_FOREACH (instance, &function->instances, sibling)
            json_array_append_new(rows, describe_instance(instance));
        if (function_is_failing(function) && release == release->site->live)
            json_array_append_new(rows, describe(function, "failing", json_null()));
    }
}

json_t *report_instances(void)
{
    json_t *rows = json_array();
    const struct site *site;
    const struct release *release;
    TAILQ_FOREACH (site, &agent.sites, entry)
        LIST_FOREACH (release, &site->releases, entry)
            add_rows(rows, release);
    return rows;
}

json_t *report_domains(void)
{
    json_t *rows = json_array();
    EACH_DOMAIN (domain) {
        int cells = 0, doorbells = 0, lent = 0;
        for (const struct cell *cell = domain->cells; cell < domain->cells + domain->cells_used;
             cell++) {
            cells += cell->use != CELL_FREE;
            doorbells += cell->doorbell != 0;
            lent += cell->gateway_has_doorbell;
        }
        json_array_append_new(rows, json_pack("{ss si si si}", "domain", domain->name, "cells",
                                              cells, "doorbells", doorbells, "lent", lent));
    }
    return rows;
}

static json_t *describe_totals(const struct survey_function *row)
{
    json_t *counts = json_array(), *pids = json_array();
    for (size_t i = 0; i < SURE_TALLY_COUNTS; i++) {
        uint64_t sum = 0;
        for (size_t caller = 0; caller < row->caller_count; caller++)
            sum += row->callers[caller].counts[i];
        json_array_append_new(counts, json_integer((json_int_t)sum));
    }
    for (size_t i = 0; i < row->pid_count; i++)
        json_array_append_new(pids, json_integer(row->pids[i]));
    return json_pack("{ss ss sI so so}", "app", row->subject->app, "function",
                     row->subject->function, "queue", (json_int_t)row->queue, "counts", counts,
                     "pids", pids);
}

json_t *report_functions(void)
{
    struct survey survey = survey_take();
    json_t *rows = json_object();
    for (size_t i = 0; i < survey.count; i++)
        json_object_set_new(rows, survey.functions[i].subject->name,
                            describe_totals(&survey.functions[i]));
    survey_free(&survey);
    return rows;
}
