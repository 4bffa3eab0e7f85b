#include "function/library.h"

#include <stdio.h>

#pragma weak sure_init
#pragma weak sure_reseed
#pragma weak function_offer_snapshot

/* The node passes the app's name, then those of its functions. */
__attribute__((visibility("default"))) int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    call_learn_names(argv, argc);

    int failure = sure_init ? sure_init() : 0;
    if (failure) {
        fprintf(stderr, "sure_init returned %d\n", failure);
        return 1;
    }
    if (function_offer_snapshot)
        function_offer_snapshot();
    if (sure_reseed)
        sure_reseed();
    batch_add(SURE_OP_READY, NULL);
    fibers_run();
}
