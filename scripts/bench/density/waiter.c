/* Answers after `ms`, so that requests which come at once each need an instance. */
#include <stdlib.h>
#include <sure.h>

sure_msg *sure_handle(sure_msg *request)
{
    const char *delay = sure_query(request, "ms");
    if (delay)
        sure_sleep_ms(strtoul(delay, NULL, 10));
    return sure_printf("Hello, world!\n");
}
