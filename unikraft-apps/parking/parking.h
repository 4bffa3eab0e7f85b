/* The event that goes down the chains. Each function fills in a little more of it. */
#pragma once

#include <stdio.h>
#include <string.h>
#include <sure.h>

#define PLATE_LENGTH 7
#define KEY_SIZE 64

struct sighting {
    char plate[PLATE_LENGTH + 1];
    unsigned spot, period;
    unsigned cents; /* the car's tariff for one period */
};

static inline struct sighting *sighting_in(sure_msg *event)
{
    return sure_size(event) == sizeof(struct sighting) ? sure_data(event) : NULL;
}

static inline sure_msg *message_of(const void *data, size_t size)
{
    sure_msg *message = sure_alloc(size);
    if (message)
        memcpy(sure_data(message), data, size);
    return message;
}

/* A handler's reply, which fails if the rest of the chain has. */
static inline sure_msg *pass_on(const char *topic, sure_msg *event)
{
    return sure_publish(topic, event) ? NULL : sure_alloc(0);
}

/* Where the store has a car's first sighting. */
static inline const char *car_key(char key[KEY_SIZE], const struct sighting *sighting)
{
    snprintf(key, KEY_SIZE, "car/%.*s", PLATE_LENGTH, sighting->plate);
    return key;
}
