/* Plate index: files a new car under the tariff of its region, which is its first letter. */
#include "parking.h"

#define LOCAL_REGIONS "ACE"
#define LOCAL_CENTS 10
#define VISITOR_CENTS 25

sure_msg *sure_handle(sure_msg *request)
{
    struct sighting *sighting = sighting_in(request);
    if (!sighting)
        return NULL;
    sighting->cents = strchr(LOCAL_REGIONS, sighting->plate[0]) ? LOCAL_CENTS : VISITOR_CENTS;
    return pass_on("plates/indexed", request);
}
