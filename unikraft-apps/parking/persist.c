/* Persist metadata: stores a new car's record. */
#include "parking.h"

sure_msg *sure_handle(sure_msg *request)
{
    const struct sighting *sighting = sighting_in(request);
    char key[KEY_SIZE];
    if (!sighting || sure_store_put(car_key(key, sighting), sure_clone(request), 0))
        return NULL;
    return pass_on("plates/known", request);
}
