/* What MQTT hears from the apps. */
#include "mqtt/client.h"

#include "mqtt/notice.h"
#include "mqtt/retained.h"

static void hear(struct audience *audience, struct topic_space *space, const struct event *event)
{
    (void)audience;
    struct realm *realm = realm_of(space);
    struct message message;
    if (!realm) {
        mqtt_notice(space, "an event was not sent: the gateway is out of memory");
    } else if (message_from_event(&message, space, event)) {
        if (event->is_retained)
            retained_put(realm, &message);
        subscriptions_deliver(realm, &message);
        subscriptions_deliver(&anonymous_realm, &message);
        message_drop(&message);
    }
}

static void on_change(struct audience *audience, struct topic_space *space)
{
    (void)audience;
    struct realm *realm = realm_of(space);
    if (realm) {
        sessions_check_secret(realm);
        retained_sweep(realm);
    }
}

struct audience mqtt_audience = {.hear = hear, .changed = on_change};
