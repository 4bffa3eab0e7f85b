#include "products.h"

#include <string.h>

_Static_assert((int)PRODUCT_COUNT <= (int)MAX_PRODUCTS, "one message holds the whole catalog");

const struct details all_products[PRODUCT_COUNT] = {
    {{"OLJCESPC7Z", "Enamel Mug", 1450},
     "Kitchen",
     "Steel under two coats of enamel. It holds 400 ml, sits happily on embers and looks better "
     "with every chip."},
    {{"66VCHSJNUP", "Storm Lantern", 4299},
     "Camp",
     "Burns for twenty hours on one fill, and keeps its flame in weather that sends everyone else "
     "indoors."},
    {{"1YMWWN1N4O", "Canvas Daypack", 8900},
     "Trail",
     "Twenty-two litres of waxed canvas with leather straps, and a pocket that fits a 13\" laptop "
     "or a very good lunch."},
    {{"L9ECAV7KIM", "Brass Compass", 3675},
     "Trail",
     "A jewelled needle in a solid brass case. It settles in < 3 seconds and has never needed "
     "charging."},
    {{"2ZYFJ3GM2N", "Merino Beanie", 2495},
     "Camp",
     "Rib-knit merino with a deep cuff. Warm when it's wet, and soft enough to sleep in."},
    {{"0PUK6V6EV0", "Copper Kettle", 5849},
     "Kitchen",
     "A wide base brings 1.2 litres to the boil quickly, and the wooden grip stays cool while it "
     "does."},
    {{"LS4PSXUNUM", "Ridge Tent", 24900},
     "Camp",
     "Room for two and a dog. It pitches in five minutes, with two poles and no arguments."},
    {{"9SIQT8TOJO", "Vacuum Flask", 3199},
     "Kitchen",
     "Tea poured at dawn is still too hot at the summit. Holds 750 ml, and the lid is your cup."},
    {{"6E92ZMYYFZ", "Notebook & Pencil", 899},
     "Trail",
     "Ninety-six waterproof pages for routes, birds & second thoughts, with a cedar pencil to "
     "match."},
};

const struct details *product_find(const char *id)
{
    for (size_t i = 0; i < PRODUCT_COUNT; i++)
        if (strcmp(all_products[i].product.id, id) == 0)
            return &all_products[i];
    return NULL;
}
