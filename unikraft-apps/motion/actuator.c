/* Switches on the light of an occupied room, and tells clients which lights are on. */
#include "lights.h"

#include <errno.h>
#include <string.h>

sure_msg *sure_handle(sure_msg *request)
{
    const char *topic = sure_topic(request), *room = strrchr(topic ?: sure_path(request), '/') + 1;
    char key[NAME_SIZE];
    snprintf(key, sizeof key, LIT "%s", room);
    if (!topic) {
        sure_msg *lit;
        int error = sure_store_get(key, &lit);
        return error && error != -ENOENT ? NULL : sure_printf("%s\n", error ? "off" : "on");
    }

    /* Stored first, so that no light is on without the sweeper knowing. */
    long now = now_ms();
    sure_msg *last_motion = sure_alloc(0);
    if (sure_append(last_motion, &now, sizeof now) || sure_store_put(key, last_motion, 0) ||
        switch_light(room, "on"))
        return NULL;
    return sure_alloc(0);
}
