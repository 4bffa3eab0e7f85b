/* Answers HTTP with a greeting that a function in another VM has rewritten. */
#include <stdlib.h>
#include <string.h>
#include <sure.h>

sure_msg *sure_handle(sure_msg *request)
{
    const char *name = sure_query(request, "name");
    sure_msg *greeting = sure_printf("%s, %s", getenv("GREETING"), name ? name : "world");

    sure_msg *reply;
    int error = sure_call("shout", greeting, &reply);
    if (error) {
        reply = sure_printf("shout failed: %s\n", strerror(-error));
        sure_set_status(reply, 502);
        return reply;
    }
    return sure_printf("front asked shout, which said: %.*s\n", (int)sure_size(reply),
                       (const char *)sure_data(reply));
}
