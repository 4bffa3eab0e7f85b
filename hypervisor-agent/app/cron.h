/* A line of crontab(5), without its command, in UTC. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

enum { CRON_MINUTE, CRON_HOUR, CRON_DAY, CRON_MONTH, CRON_WEEKDAY, CRON_FIELDS };

struct cron {
    uint64_t values[CRON_FIELDS]; /* a bit for each */
    bool takes_either_day;        /* both are restricted, so one that matches will do */
};

/* Returns NULL, or what is wrong and the remedy. */
const char *cron_parse(struct cron *cron, const char *line);
/* The first start of a minute that matches, later than `after`. */
time_t cron_next(const struct cron *cron, time_t after);
