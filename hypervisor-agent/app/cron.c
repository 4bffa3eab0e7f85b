#include "app/cron.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define MINUTE 60L
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define HORIZON (DAY * 366 * 41) /* the longest wait for 29 February on a given weekday */
#define BLANKS " \t"

static const struct field {
    unsigned long low, high;
    const char *names, *fault;
} fields[CRON_FIELDS] = {
    {0, 59, "", "has a bad minute; use 0 to 59, like 5, */10 or 0-30,45"},
    {0, 23, "", "has a bad hour; use 0 to 23"},
    {1, 31, "", "has a bad day of the month; use 1 to 31"},
    {1, 12, "janfebmaraprmayjunjulaugsepoctnovdec", "has a bad month; use 1 to 12, or jan to dec"},
    {0, 7, "sunmontuewedthufrisat", "has a bad day of the week; use 0 to 7, or sun to sat"},
};

static const struct {
    const char *name, *line;
} shorthands[] = {
    {"@hourly", "0 * * * *"},   {"@daily", "0 0 * * *"},   {"@midnight", "0 0 * * *"},
    {"@weekly", "0 0 * * 0"},   {"@monthly", "0 0 1 * *"}, {"@yearly", "0 0 1 1 *"},
    {"@annually", "0 0 1 1 *"},
};

static bool read_value(const char **text, const struct field *field, unsigned long *value)
{
    for (size_t at = 0; field->names[at]; at += 3) {
        if (!strncasecmp(*text, field->names + at, 3)) {
            *text += 3;
            *value = field->low + at / 3;
            return true;
        }
    }
    if (!isdigit((unsigned char)**text))
        return false;
    *value = strtoul(*text, (char **)text, 10);
    return *value >= field->low && *value <= field->high;
}

static bool take(const char **text, char wanted)
{
    bool is_there = **text == wanted;
    *text += is_there;
    return is_there;
}

static bool read_field(const char **text, const struct field *field, uint64_t *values)
{
    do {
        unsigned long first = field->low, last = field->high, step = 1;
        if (!take(text, '*')) {
            if (!read_value(text, field, &first) || **text == '/')
                return false;
            last = first;
            if (take(text, '-') && !read_value(text, field, &last))
                return false;
        }
        if (first > last || (take(text, '/') &&
                             !read_value(text, &(struct field){1, field->high, "", NULL}, &step)))
            return false;
        for (; first <= last; first += step)
            *values |= 1UL << first;
    } while (take(text, ','));
    return !**text || strchr(BLANKS, **text);
}

const char *cron_parse(struct cron *cron, const char *line)
{
    for (size_t i = 0; i < sizeof shorthands / sizeof *shorthands; i++)
        if (!strcmp(line, shorthands[i].name))
            line = shorthands[i].line;
    if (line[0] == '@')
        return "is unknown; use @hourly, @daily, @weekly, @monthly or @yearly";
    *cron = (struct cron){.takes_either_day = true};
    int count = 0;
    for (; *(line += strspn(line, BLANKS)) && count < CRON_FIELDS; count++) {
        if (line[0] == '*' && (count == CRON_DAY || count == CRON_WEEKDAY))
            cron->takes_either_day = false;
        if (!read_field(&line, &fields[count], &cron->values[count]))
            return fields[count].fault;
    }
    if (*line || count < CRON_FIELDS)
        return "needs five fields; write minute, hour, day, month and weekday, like '*/5 * * * *'";
    cron->values[CRON_WEEKDAY] |= cron->values[CRON_WEEKDAY] >> 7; /* Sunday has two numbers */
    return cron_next(cron, 0) ? NULL : "never comes; choose a day that its month has";
}

static bool has(const struct cron *cron, int field, int value)
{
    return cron->values[field] >> value & 1;
}

time_t cron_next(const struct cron *cron, time_t after)
{
    for (time_t time = after - after % MINUTE + MINUTE; time < after + HORIZON;) {
        struct tm parts;
        gmtime_r(&time, &parts);
        int days = has(cron, CRON_DAY, parts.tm_mday) + has(cron, CRON_WEEKDAY, parts.tm_wday);
        if (!has(cron, CRON_MONTH, parts.tm_mon + 1) || days < (cron->takes_either_day ? 1 : 2))
            time += DAY - time % DAY;
        else if (!has(cron, CRON_HOUR, parts.tm_hour))
            time += HOUR - time % HOUR;
        else if (!has(cron, CRON_MINUTE, parts.tm_min))
            time += MINUTE;
        else
            return time;
    }
    return 0;
}
