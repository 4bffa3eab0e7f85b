/* Says hello. With INIT_MS, sure_init takes that long, and the greeting is what it has left. */
#include <stdlib.h>
#include <string.h>
#include <sure.h>

static char *greeting;

int sure_init(void)
{
    const char *delay = getenv("INIT_MS");
    if (delay)
        sure_sleep_ms(strtoul(delay, NULL, 10));
    greeting = strdup("Hello, world!");
    return !greeting;
}

sure_msg *sure_handle(sure_msg *request)
{
    (void)request;
    return sure_printf("%s\n", greeting);
}
