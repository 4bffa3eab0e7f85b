/* Shows the ad for a category, or else each ad in turn. */
#include "../common/messages.h"

#include <string.h>

static const struct {
    const char *category;
    struct ad ad;
} campaigns[] = {
    {"Kitchen", {"0PUK6V6EV0", "Coffee tastes better outside. Put the Copper Kettle on."}},
    {"Camp", {"66VCHSJNUP", "The nights are drawing in. Bring the Storm Lantern."}},
    {"Trail", {"L9ECAV7KIM", "No signal? The Brass Compass hasn't noticed."}},
};

sure_msg *sure_handle(sure_msg *request)
{
    static size_t turn;
    struct ad_request asked;
    if (!UNPACK(request, &asked))
        return refuse_malformed();
    for (size_t i = 0; i < COUNT(campaigns); i++)
        if (strcmp(campaigns[i].category, asked.category) == 0)
            return PACK(&campaigns[i].ad);
    turn = (turn + 1) % COUNT(campaigns);
    return PACK(&campaigns[turn].ad);
}
