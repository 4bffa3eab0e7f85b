/*
 * Instances come and go, so the state is in the store: while a room's light is on, "lit/ROOM" holds
 * the time of its last motion.
 */
#pragma once

#include <stdio.h>
#include <sure.h>
#include <time.h>

#define LIT "lit/"
#define NAME_SIZE 96 /* of a key or a topic */

static inline long now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Retained, so a light that connects later hears it too. */
static inline int switch_light(const char *room, const char *state)
{
    char topic[NAME_SIZE];
    snprintf(topic, sizeof topic, "lights/%s", room);
    sure_msg *command = sure_printf("%s", state);
    sure_set_retained(command);
    return sure_publish(topic, command);
}
