/* Plate search: a car that has been here before takes the short chain. */
#include "parking.h"

#include <errno.h>

sure_msg *sure_handle(sure_msg *request)
{
    struct sighting *sighting = sighting_in(request);
    if (!sighting)
        return NULL;
    char key[KEY_SIZE];
    sure_msg *record;
    if (sure_store_get(car_key(key, sighting), &record) == -ENOENT)
        return pass_on("plates/new", request);
    const struct sighting *first = sighting_in(record);
    if (!first)
        return NULL;
    sighting->cents = first->cents;
    return pass_on("plates/known", request);
}
