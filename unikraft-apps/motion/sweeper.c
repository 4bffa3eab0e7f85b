/* Runs on a schedule, and switches off the lights of rooms that have been quiet. */
#include "lights.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static long quiet_ms;

int sure_init(void)
{
    quiet_ms = (long)(1000 * strtod(getenv("QUIET_SECONDS") ?: "", NULL));
    if (quiet_ms <= 0)
        puts("set QUIET_SECONDS in sure.yaml to a number above 0");
    return quiet_ms <= 0;
}

/* The key goes last, so whatever fails is tried again by the next sweep. */
static void sweep(const char *key)
{
    const char *room = key + strlen(LIT);
    sure_msg *seen, *newer = NULL;
    long last_motion;
    if (sure_store_get(key, &seen))
        return;
    memcpy(&last_motion, sure_data(seen), sizeof last_motion);
    /* If someone moved meanwhile, our "off" may have come after the actuator's "on". */
    if (now_ms() - last_motion >= quiet_ms && !switch_light(room, "off") &&
        sure_store_swap(key, seen, NULL, 0) == -EAGAIN && !sure_store_get(key, &newer))
        switch_light(room, "on");
    sure_free(seen);
    sure_free(newer);
}

sure_msg *sure_handle(sure_msg *request)
{
    char last[NAME_SIZE] = "";
    sure_msg *page;
    int error;
    while (!(error = sure_store_list(LIT, last, &page)) && sure_size(page)) {
        const char *key = sure_data(page), *end = key + sure_size(page);
        for (; key < end; key += strlen(key) + 1) {
            sweep(key);
            snprintf(last, sizeof last, "%s", key);
        }
        sure_free(page);
    }
    return error ? NULL : request;
}
