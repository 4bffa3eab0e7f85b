/* Prometheus's text format, version 0.0.4. Names of apps and functions need no escapes. */
#include "node/monitoring/survey.h"

#include "core/tally.h"
#include "node/monitoring/endings.h"
#include "node/monitoring/otlp.h"

struct family {
    const char *name, *type, *help;
    /* One of these writes its samples. */
    void (*of_function)(FILE *, const struct family *, const struct survey_function *);
    void (*of_caller)(FILE *, const struct family *, const char *labels, const uint64_t *counts);
    size_t place; /* of the number that it shows */
};

#define LABELS "app=\"%s\",function=\"%s\""

static void write_field(FILE *out, const struct family *family, const struct survey_function *row)
{
    fprintf(out, "%s{" LABELS "} %lu\n", family->name, row->subject->app, row->subject->function,
            *(const uint64_t *)((const char *)row + family->place));
}

static void write_instances(FILE *out, const struct family *family,
                            const struct survey_function *row)
{
    for (size_t state = 0; state <= INSTANCE_STOPPING; state++)
        fprintf(out, "%s{" LABELS ",state=\"%s\"} %lu\n", family->name, row->subject->app,
                row->subject->function, report_state_names[state], row->instances[state]);
}

static void write_count(FILE *out, const struct family *family, const char *labels,
                        const uint64_t *counts)
{
    fprintf(out, "%s{%s} %lu\n", family->name, labels, counts[family->place]);
}

static void write_endings(FILE *out, const struct family *family, const char *labels,
                          const uint64_t *counts)
{
    for (size_t ending = 0; ending < SURE_ENDINGS; ending++)
        fprintf(out, "%s{%s,outcome=\"%s\"} %lu\n", family->name, labels, endings_names[ending],
                counts[SURE_TALLY_ENDINGS + ending]);
}

static void write_histogram(FILE *out, const struct family *family, const char *labels,
                            const uint64_t *counts)
{
    uint64_t total = 0, time = counts[SURE_TALLY_TIME];
    for (size_t bucket = 0; bucket < SURE_BUCKETS; bucket++) {
        char bound[32] = "+Inf";
        if (bucket < SURE_BUCKETS - 1)
            snprintf(bound, sizeof bound, "%g", (double)tally_bounds[bucket] / SURE_SECOND);
        total += counts[SURE_TALLY_BUCKETS + bucket];
        fprintf(out, "%s_bucket{%s,le=\"%s\"} %lu\n", family->name, labels, bound, total);
    }
    fprintf(out, "%s_sum{%s} %lu.%09lu\n", family->name, labels, time / SURE_SECOND,
            time % SURE_SECOND);
    fprintf(out, "%s_count{%s} %lu\n", family->name, labels, total);
}

#define FIELD(name) .of_function = write_field, .place = offsetof(struct survey_function, name)

static const struct family families[] = {
    {"sure_requests_total", "counter", "Requests that have ended, by how they did.",
     .of_caller = write_endings},
    {"sure_request_duration_seconds", "histogram", "How long their callers waited.",
     .of_caller = write_histogram},
    {"sure_access_log_dropped_total", "counter", "Lines that the access log had no room for.",
     .of_caller = write_count, .place = SURE_TALLY_LOST_LINES},
    {"sure_spans_dropped_total", "counter", "Spans that there was no room to queue.",
     .of_caller = write_count, .place = SURE_TALLY_LOST_SPANS},
    {"sure_unsent_calls_total", "counter",
     "Its calls to other domains that failed before they left its own.", FIELD(unsent)},
    {"sure_instances", "gauge", "Instances of all its versions.", .of_function = write_instances},
    {"sure_instance_starts_total", "counter", "Instances that were started.", FIELD(starts)},
    {"sure_instance_crashes_total", "counter", "Instances that ended without being asked to.",
     FIELD(crashes)},
    {"sure_queue_length", "gauge", "Requests that its instances are handling or have waiting.",
     FIELD(queue)},
    {"sure_version", "gauge", "The version of its app that is serving.", FIELD(version)},
    {"sure_resident_memory_bytes", "gauge", "Resident memory of its instances' monitors.",
     FIELD(memory)},
};

static void write_heading(FILE *out, const char *name, const char *type, const char *help)
{
    fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void write_callers(FILE *out, const struct family *family, const struct survey_function *row)
{
    for (const struct survey_caller *caller = row->callers;
         caller < row->callers + row->caller_count; caller++) {
        char labels[4 * SURE_MAX_NAME + 64];
        snprintf(labels, sizeof labels, LABELS ",caller=\"%s\"", row->subject->app,
                 row->subject->function,
                 caller->subject ? caller->subject->name : ENDINGS_HTTP_CALLER);
        family->of_caller(out, family, labels, caller->counts);
    }
}

void metrics_write(FILE *out, const struct survey *survey)
{
    for (const struct family *family = families;
         family < families + sizeof families / sizeof *families; family++) {
        write_heading(out, family->name, family->type, family->help);
        for (size_t i = 0; i < survey->count; i++)
            (family->of_caller ? write_callers : family->of_function)(out, family,
                                                                      &survey->functions[i]);
    }
    struct otlp_counts spans = otlp_counts();
    write_heading(out, "sure_spans_exported_total", "counter", "Spans that the collector took.");
    fprintf(out, "sure_spans_exported_total %lu\n", spans.exported);
    write_heading(out, "sure_spans_failed_total", "counter",
                  "Spans that the collector did not take.");
    fprintf(out, "sure_spans_failed_total %lu\n", spans.failed);
}
