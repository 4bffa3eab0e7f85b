#include "reading.h"

#include <stdlib.h>
#include <sure.h>

static const char *next;

int sure_init(void)
{
    return !(next = getenv("NEXT"));
}

sure_msg *sure_handle(sure_msg *request)
{
    if (sure_size(request) != sizeof(struct reading))
        return NULL;
    reading_convert(sure_data(request));
    return sure_publish(next, request) ? NULL : sure_alloc(0);
}
