/*
 * Charging. A charge is a key of its own, "charge/PLATE/PERIOD/CENTS", so a picture that comes
 * twice or late changes no bill, and instances need not agree on anything.
 */
#include "parking.h"

#include <stdlib.h>

#define PREFIX "charge/"

static sure_msg *charge(const struct sighting *sighting)
{
    char key[KEY_SIZE], topic[KEY_SIZE];
    snprintf(key, sizeof key, PREFIX "%.*s/%u/%u", PLATE_LENGTH, sighting->plate, sighting->period,
             sighting->cents);
    if (sure_store_put(key, sure_printf("%u", sighting->spot), 0))
        return NULL;
    snprintf(topic, sizeof topic, "charges/%.*s/%u", PLATE_LENGTH, sighting->plate,
             sighting->period);
    return pass_on(topic, sure_printf("%u", sighting->cents));
}

/* A line for each car. Keys come in order, so its charges are next to each other. */
static sure_msg *list_bills(void)
{
    sure_msg *bills = sure_alloc(0), *page;
    char last[KEY_SIZE] = "";
    unsigned long cents = 0;
    int error;
    while (!(error = sure_store_list(PREFIX, last, &page)) && sure_size(page)) {
        const char *key = sure_data(page), *end = key + sure_size(page);
        for (; key < end; key += strlen(key) + 1) {
            if (cents && strncmp(key, last, strlen(PREFIX) + PLATE_LENGTH) != 0) {
                sure_appendf(bills, "%.*s %lu\n", PLATE_LENGTH, last + strlen(PREFIX), cents);
                cents = 0;
            }
            cents += strtoul(strrchr(key, '/') + 1, NULL, 10);
            snprintf(last, sizeof last, "%s", key);
        }
        sure_free(page);
    }
    if (cents)
        sure_appendf(bills, "%.*s %lu\n", PLATE_LENGTH, last + strlen(PREFIX), cents);
    return error ? NULL : bills;
}

sure_msg *sure_handle(sure_msg *request)
{
    if (!sure_topic(request))
        return list_bills();
    return sighting_in(request) ? charge(sighting_in(request)) : NULL;
}
