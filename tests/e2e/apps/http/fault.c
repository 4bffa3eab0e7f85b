#include <sure.h>

sure_msg *sure_handle(sure_msg *request)
{
    if (sure_query(request, "crash"))
        __builtin_trap();
    if (sure_query(request, "spin"))
        for (;;)
            continue;
    return sure_query(request, "null") ? NULL : request;
}
