/* Counts to ten, with a call for each step. workers/ has the same for workerd. */
#include <sure.h>

#define CALLS 10

sure_msg *sure_handle(sure_msg *request)
{
    (void)request;
    sure_msg *count = sure_printf("0");
    for (int i = 0; i < CALLS; i++)
        if (sure_call("next", count, &count))
            return NULL;
    return count;
}
