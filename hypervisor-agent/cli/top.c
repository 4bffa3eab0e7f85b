/* sure top */
#include "app/quantity.h"
#include "cli/command.h"
#include "cli/control.h"
#include "cli/table.h"
#include "contract/orders.h"
#include "core/tally.h"
#include "host/host.h"
#include "host/usage.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static bool as_json;
static const char *interval_text = "1s";

static const struct table_column columns[] = {
    {"app", "APP", 0, 0},
    {"function", "FUNCTION", 0, 0},
    {"instances", "INSTANCES", 0, 0},
    {"requests_per_second", "REQ/S", 1, 1},
    {"errors_per_second", "ERRORS/S", 1, 1},
    {"p50_ms", "P50(ms)", 1, 2},
    {"p99_ms", "P99(ms)", 1, 2},
    {"queue", "QUEUE", 0, 0},
    {"cpu_percent", "CPU%", 1, 1},
    {"memory_bytes", "MEMORY(MiB)", SURE_MIB, 1},
    {0},
};

struct sample {
    uint64_t time;
    json_t *functions; /* by APP/FUNCTION: as report_functions gives them, with "cpu" by pid */
};

static json_int_t number(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static void weigh(json_t *function)
{
    json_t *cpu = json_object(), *pids = json_object_get(function, "pids");
    uint64_t memory = 0;
    for (size_t i = 0; i < json_array_size(pids); i++) {
        pid_t pid = (pid_t)json_integer_value(json_array_get(pids, i));
        char key[16];
        snprintf(key, sizeof key, "%d", pid);
        json_object_set_new(cpu, key, json_integer((json_int_t)usage_cpu_time(pid)));
        memory += usage_memory(pid);
    }
    json_object_set_new(function, "cpu", cpu);
    json_object_set_new(function, "memory", json_integer((json_int_t)memory));
}

static struct sample take_sample(void)
{
    json_t *functions = control_ask(json_pack("{ss}", "command", "top")), *function;
    struct sample sample = {node_clock(), functions};
    const char *name;
    json_object_foreach (functions, name, function)
        weigh(function);
    return sample;
}

static double rise(const json_t *before, const json_t *after)
{
    return (double)json_integer_value(after) > (double)json_integer_value(before)
               ? (double)((uint64_t)json_integer_value(after) - json_integer_value(before))
               : 0;
}

static double sum(const double *counts, size_t first, size_t end)
{
    double total = 0;
    while (first < end)
        total += counts[first++];
    return total;
}

/* As Prometheus estimates it: evenly within a bucket, and no higher than the last bound. */
static json_t *quantile_ms(const double *buckets, double quantile)
{
    double rank = quantile * sum(buckets, 0, SURE_BUCKETS), low = 0;
    if (!rank)
        return json_null();
    for (size_t i = 0; i < SURE_BUCKETS - 1; i++) {
        double high = (double)tally_bounds[i] / SURE_MS;
        if (rank <= buckets[i])
            return json_real(low + (high - low) * rank / buckets[i]);
        rank -= buckets[i];
        low = high;
    }
    return json_real(low);
}

/* `before` is NULL for a function that has been deployed since. */
static json_t *describe(const json_t *before, const json_t *after, double seconds)
{
    double counts[SURE_TALLY_COUNTS], cpu = 0;
    for (size_t i = 0; i < SURE_TALLY_COUNTS; i++)
        counts[i] = before ? rise(json_array_get(json_object_get(before, "counts"), i),
                                  json_array_get(json_object_get(after, "counts"), i))
                           : 0;
    const char *pid;
    json_t *used;
    json_object_foreach (json_object_get(after, "cpu"), pid, used)
        cpu += rise(json_object_get(json_object_get(before, "cpu"), pid), used);

    const double *endings = counts + SURE_TALLY_ENDINGS;
    return json_pack("{sO sO sI sf sf so so sI sf sI}",                                          //
                     "app", json_object_get(after, "app"),                                       //
                     "function", json_object_get(after, "function"),                             //
                     "instances", (json_int_t)json_array_size(json_object_get(after, "pids")),   //
                     "requests_per_second", sum(endings, 0, SURE_ENDINGS) / seconds,             //
                     "errors_per_second", sum(endings, SURE_ENDING_5XX, SURE_ENDINGS) / seconds, //
                     "p50_ms", quantile_ms(counts + SURE_TALLY_BUCKETS, 0.5),                    //
                     "p99_ms", quantile_ms(counts + SURE_TALLY_BUCKETS, 0.99),                   //
                     "queue", number(after, "queue"),                                            //
                     "cpu_percent", 100 * cpu / SURE_SECOND / seconds,                           //
                     "memory_bytes", number(after, "memory"));
}

static double rate_of(const json_t *row)
{
    return json_real_value(json_object_get(row, "requests_per_second"));
}

/* The busiest first. */
static json_t *compare(struct sample before, struct sample after)
{
    json_t *rows = json_array(), *function;
    const char *name;
    json_object_foreach (after.functions, name, function) {
        json_t *row = describe(json_object_get(before.functions, name), function,
                               seconds_until(after.time, before.time));
        size_t place = json_array_size(rows);
        while (place && rate_of(json_array_get(rows, place - 1)) < rate_of(row))
            place--;
        json_array_insert_new(rows, place, row);
    }
    return rows;
}

/* In one write, with wrapping off, and with only the rows that fit. */
static void draw(json_t *rows)
{
    struct winsize window = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
    size_t all = json_array_size(rows);
    while (window.ws_row > 3 && json_array_size(rows) > window.ws_row - 3U)
        json_array_remove(rows, json_array_size(rows) - 1);
    fputs("\033[H\033[J\033[?7l", stdout);
    table_print(stdout, columns, rows);
    if (all > json_array_size(rows))
        printf("and %zu more\n", all - json_array_size(rows));
    fputs("\033[?7h", stdout);
    fflush(stdout);
}

static int run(struct words operands)
{
    (void)operands;
    uint64_t interval;
    if (!quantity_parse("--interval", interval_text, &quantity_duration, 100 * SURE_MS,
                        3600 * SURE_SECOND, &interval))
        return COMMAND_EXIT_USAGE;
    bool is_live = !as_json && isatty(STDOUT_FILENO), has_printed = false;
    setvbuf(stdout, NULL, _IOFBF, 0);

    struct sample before = take_sample();
    while (before.functions && (is_live || !has_printed)) {
        nanosleep(
            &(struct timespec){(time_t)(interval / SURE_SECOND), (long)(interval % SURE_SECOND)},
            NULL);
        struct sample after = take_sample();
        json_t *rows = compare(before, after);
        json_decref(before.functions);
        before = after;
        has_printed = true;
        if (after.functions && is_live)
            draw(rows);
        else if (after.functions)
            as_json ? table_print_json(rows) : table_print(stdout, columns, rows);
        json_decref(rows);
    }
    bool ok = before.functions;
    json_decref(before.functions);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

static const struct command_option options[] = {
    {"json", NULL, "print one array of objects instead of a table", .flag = &as_json},
    {"interval", "TIME", "how long each table measures (default 1s)", .text = &interval_text},
    {0},
};

const struct command command_top = {
    .name = "top",
    .operands = "",
    .summary = "Show each function's traffic, latency, CPU and memory, live",
    .options = options,
    .run = run,
};
