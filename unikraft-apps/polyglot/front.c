#include <sure.h>

sure_msg *sure_handle(sure_msg *request)
{
    if (!sure_size(request))
        return sure_printf("Post some text, and I will count its words.\n");
    sure_msg *reply;
    if (sure_call("split", request, &reply))
        return NULL;
    sure_set_header(reply, "Content-Type", "application/json");
    return reply;
}
