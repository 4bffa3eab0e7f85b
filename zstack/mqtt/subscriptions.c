/* Who is to get which messages. */
#include "mqtt/client.h"

#include "mqtt/retained.h"

#include <stdlib.h>

#define MAX_COST (256 * SURE_KIB) /* of one client's */
#define MAX_FILTERS 128           /* in one packet */
#define FILTER_SIZE (SURE_MAX_NAME + 1 + TOPIC_MAX_SIZE + 1)
#define SHARED_PREFIX "$share/"

struct subscription {
    struct client *client;
    struct topic_node *node;
    LIST_ENTRY(subscription) of_client, of_node;
    uint32_t cost;
    uint8_t qos;
    bool skips_own, keeps_retain_flag;
};

/* A filter, taken apart. */
struct wish {
    char whole[FILTER_SIZE];
    const char *within_app;
    struct topic_space *space; /* NULL for every app */
    struct client *client;
    uint8_t qos;
};

static bool copy_filter(struct mqtt_bytes text, char whole[FILTER_SIZE])
{
    if (text.size >= FILTER_SIZE)
        return false;
    *(char *)mempcpy(whole, text.data, text.size) = 0;
    return true;
}

static enum mqtt_reason read_wish(struct client *client, struct mqtt_bytes text, struct wish *wish)
{
    if (!text.size || !copy_filter(text, wish->whole))
        return MQTT_BAD_FILTER;
    const char *app = wish->whole, *end = topic_level_end(app);
    bool is_everything = !strcmp(app, "#"), is_any_app = is_everything || topic_level_is(app, '+');
    wish->within_app = is_everything ? app : *end ? end + 1 : end;
    if ((!is_any_app && app + strcspn(app, "+#") < end) ||
        (*wish->within_app && !topic_is_valid(wish->within_app, true)))
        return MQTT_BAD_FILTER;

    struct topic_space *own = client->realm->space;
    wish->client = client;
    wish->space = is_any_app ? own : events_space(app, end - app);
    bool may = wish->space ? (!own || own == wish->space) &&
                                 events_may_subscribe(wish->space, wish->within_app)
                           : is_any_app;
    return *wish->within_app && may ? MQTT_SUCCESS : MQTT_NOT_AUTHORIZED;
}

static struct subscription *find(struct client *client, const char *filter)
{
    /* A filter may have thousands of clients, but a client has few filters. */
    const struct topic_node *node = tree_find(&client->realm->subscriptions, filter);
    struct subscription *each = node ? LIST_FIRST(&client->subscriptions) : NULL;
    while (each && each->node != node)
        each = LIST_NEXT(each, of_client);
    return each;
}

static struct subscription *add(struct client *client, const char *filter)
{
    size_t cost = sizeof(struct subscription) + tree_cost(filter);
    struct subscription *new =
        client->subscriptions_cost + cost <= MAX_COST ? malloc(sizeof *new) : NULL;
    struct topic_node *node = new ? tree_add(&client->realm->subscriptions, filter) : NULL;
    if (!node) {
        free(new);
        return NULL;
    }
    *new = (struct subscription){.client = client, .node = node, .cost = cost};
    LIST_INSERT_HEAD(&client->subscriptions, new, of_client);
    LIST_INSERT_HEAD(&node->subscriptions, new, of_node);
    client->subscriptions_cost += cost;
    return new;
}

static void end(struct subscription *subscription)
{
    subscription->client->subscriptions_cost -= subscription->cost;
    LIST_REMOVE(subscription, of_client);
    LIST_REMOVE(subscription, of_node);
    tree_prune(subscription->node);
    free(subscription);
}

void subscriptions_close(struct client *client)
{
    for (struct subscription *each = LIST_FIRST(&client->subscriptions), *next; each; each = next) {
        next = LIST_NEXT(each, of_client);
        end(each);
    }
}

/* Returns the QoS that it grants, or a reason. */
static uint8_t subscribe(struct client *client, const struct mqtt_filter *filter,
                         bool *gets_retained)
{
    struct wish wish;
    enum mqtt_reason refusal = read_wish(client, filter->text, &wish);
    if (refusal)
        return refusal;
    struct subscription *old = find(client, wish.whole);
    struct subscription *subscription = old ? old : add(client, wish.whole);
    if (!subscription)
        return MQTT_QUOTA_EXCEEDED;
    *gets_retained = filter->retain_handling == MQTT_SEND_RETAINED ||
                     (filter->retain_handling == MQTT_SEND_RETAINED_IF_NEW && !old);
    subscription->skips_own = filter->skips_own;
    subscription->keeps_retain_flag = filter->keeps_retain_flag;
    return subscription->qos = filter->qos > 0;
}

static uint8_t unsubscribe(struct client *client, const struct mqtt_filter *filter)
{
    char whole[FILTER_SIZE];
    struct subscription *subscription =
        copy_filter(filter->text, whole) ? find(client, whole) : NULL;
    if (!subscription)
        return MQTT_NO_SUCH_SUBSCRIPTION;
    end(subscription);
    return MQTT_SUCCESS;
}

static void send_if_retained(struct topic_node *node, void *context)
{
    const struct wish *wish = context;
    struct message *message = node->retained ? node->retained->message : NULL;
    if (message && events_is_exported(message->space, message_topic(message)))
        outbound_send(wish->client, message, wish->qos, DELIVERY_RETAINED);
}

static void send_retained(struct client *client, const struct mqtt_filter *filter)
{
    struct wish wish = {.qos = filter->qos};
    if (read_wish(client, filter->text, &wish))
        return;
    struct realm *realm = wish.space ? realm_of(wish.space) : SLIST_FIRST(&app_realms);
    for (; realm; realm = wish.space ? NULL : SLIST_NEXT(realm, entry))
        tree_visit_topics(&realm->retained_topics, wish.within_app, send_if_retained, &wish);
}

static bool is_supported(struct client *client, const struct mqtt_packet *packet)
{
    if (mqtt_has(&packet->properties, MQTT_SUBSCRIPTION_ID))
        session_fail(client, MQTT_NO_SUBSCRIPTION_IDS,
                     "subscription identifiers are not supported");
    struct mqtt_filter filter;
    size_t count = 0, prefix = strlen(SHARED_PREFIX);
    for (struct mqtt_bytes rest = packet->filters;
         client->stage == CLIENT_CONNECTED && mqtt_next_filter(&rest, packet->type, &filter);) {
        if (++count > MAX_FILTERS)
            session_fail(client, MQTT_QUOTA_EXCEEDED,
                         "a packet has over 128 filters; send several");
        if (client->version == MQTT_5 && packet->type == MQTT_SUBSCRIBE &&
            filter.text.size >= prefix && !memcmp(filter.text.data, SHARED_PREFIX, prefix))
            session_fail(client, MQTT_NO_SHARED_SUBSCRIPTIONS,
                         "shared subscriptions are not supported");
    }
    return client->stage == CLIENT_CONNECTED;
}

void subscriptions_change(struct client *client, const struct mqtt_packet *packet)
{
    if (!is_supported(client, packet))
        return;
    bool adds = packet->type == MQTT_SUBSCRIBE;
    char reasons[MAX_FILTERS];
    bool gets_retained[MAX_FILTERS] = {0};
    struct mqtt_filter filter;
    size_t count = 0;
    for (struct mqtt_bytes rest = packet->filters; mqtt_next_filter(&rest, packet->type, &filter);
         count++)
        reasons[count] =
            adds ? subscribe(client, &filter, &gets_retained[count]) : unsubscribe(client, &filter);
    mqtt_put_suback(&client->output, client->version, adds ? MQTT_SUBACK : MQTT_UNSUBACK,
                    packet->id, (struct mqtt_bytes){reasons, count});

    count = 0;
    for (struct mqtt_bytes rest = packet->filters; mqtt_next_filter(&rest, packet->type, &filter);)
        if (gets_retained[count++])
            send_retained(client, &filter);
}

struct search {
    const struct message *message;
    struct client *found;
};

/* A client gets a message once, on the best terms among its subscriptions that match. */
static void note_matches(struct topic_node *node, void *context)
{
    struct search *search = context;
    const struct subscription *each;
    LIST_FOREACH (each, &node->subscriptions, of_node) {
        struct match *match = &each->client->match;
        if (each->skips_own && each->client->serial == search->message->publisher)
            continue;
        if (!match->is_listed) {
            *match = (struct match){.next = search->found, .is_listed = true};
            search->found = each->client;
        }
        match->qos |= each->qos;
        match->keeps_retain_flag |= each->keeps_retain_flag;
    }
}

void subscriptions_deliver(struct realm *realm, struct message *message)
{
    struct search search = {.message = message};
    tree_visit_filters(&realm->subscriptions, message->publish.topic.data, note_matches, &search);
    for (struct client *client = search.found; client; client = client->match.next) {
        client->match.is_listed = false;
        bool is_flagged = client->match.keeps_retain_flag && message->publish.is_retained;
        outbound_send(client, message, client->match.qos,
                      is_flagged ? DELIVERY_LIVE_FLAGGED : DELIVERY_LIVE);
    }
}
