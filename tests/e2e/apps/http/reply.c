/* Answers as its query says: after `sleep` ms, with `status`, `size` bytes and `header`: `value`.
 */
#include <stdlib.h>
#include <string.h>
#include <sure.h>

static long number(const sure_msg *request, const char *name, long otherwise)
{
    const char *text = sure_query(request, name);
    return text ? strtol(text, NULL, 10) : otherwise;
}

sure_msg *sure_handle(sure_msg *request)
{
    sure_sleep_ms(number(request, "sleep", 0));
    sure_msg *reply = sure_alloc(number(request, "size", 2));
    if (!reply)
        return NULL;
    memset(sure_data(reply), 'x', sure_size(reply));
    sure_set_status(reply, number(request, "status", 200));
    const char *header = sure_query(request, "header");
    if (header)
        sure_set_header(reply, header, sure_query(request, "value"));
    return reply;
}
