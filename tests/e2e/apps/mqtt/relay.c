/* Does what the second level of an event's topic says. Over HTTP, it publishes or lets events go.
 */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sure.h>

static bool is_open;
static unsigned long counted;

static bool starts_with(const char *text, const char *prefix)
{
    return !strncmp(text, prefix, strlen(prefix));
}

static int publish(const char *topic, sure_msg *source, bool is_retained)
{
    sure_msg *event = sure_alloc(sure_size(source));
    memcpy(sure_data(event), sure_data(source), sure_size(source));
    const char *name, *value;
    for (size_t i = 0; sure_topic(source) && (name = sure_header_at(source, i, &value)); i++)
        sure_add_header(event, name, value);
    if (is_retained)
        sure_set_retained(event);
    return sure_publish(topic, event);
}

static sure_msg *answer(sure_msg *request)
{
    const char *gate = sure_query(request, "gate"), *topic = sure_query(request, "topic");
    const char *times = sure_query(request, "times");
    if (gate)
        is_open = !strcmp(gate, "open");
    if (!topic)
        return sure_printf("%lu", counted);
    int error = 0;
    for (long left = times ? strtol(times, NULL, 10) : 1; left && !error; left--)
        error = publish(topic, request, sure_query(request, "retain"));
    return sure_printf("%d", error);
}

sure_msg *sure_handle(sure_msg *request)
{
    const char *topic = sure_topic(request);
    if (!topic)
        return answer(request);
    while (starts_with(topic, "in/wait") && !is_open)
        sure_sleep_ms(5);
    counted++;
    if (starts_with(topic, "in/fail"))
        return NULL;
    char echo[1100];
    snprintf(echo, sizeof echo, "out/%s", topic + strlen("in/"));
    return starts_with(topic, "in/echo") && publish(echo, request, false) ? NULL : sure_alloc(0);
}
