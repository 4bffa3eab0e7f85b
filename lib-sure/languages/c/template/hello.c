#include <sure.h>

/* Runs once per request, and returns the reply. */
sure_msg *sure_handle(sure_msg *request)
{
    const char *name = sure_query(request, "name");
    return sure_printf("Hello, %s!\n", name ? name : "world");
}
