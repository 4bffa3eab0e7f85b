#include "mqtt/notice.h"

#include <ev.h>
#include <stdarg.h>
#include <stdio.h>

#define NOTICES_PER_PERIOD 50
#define PERIOD 5.0 /* seconds */

static unsigned long count;

static void end_period(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)timer, (void)events;
    if (count > NOTICES_PER_PERIOD)
        fprintf(stderr, "sure: MQTT: %lu more such lines were left out\n",
                count - NOTICES_PER_PERIOD);
    count = 0;
}

bool mqtt_notice(const struct topic_space *space, const char *format, ...)
{
    static ev_timer period;
    if (!count++) {
        ev_timer_init(&period, end_period, PERIOD, 0);
        ev_timer_start(EV_DEFAULT, &period);
    }
    if (count > NOTICES_PER_PERIOD)
        return false;

    char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "sure: %s%sMQTT: %s\n", space ? events_app(space) : "", space ? ": " : "",
            text);
    return false;
}
