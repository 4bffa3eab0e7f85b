/* Does next to nothing, so that the gateway is the limit. */
#include <stdlib.h>
#include <sure.h>

/* Answers with `size` bytes, or else with the size of the request. */
sure_msg *sure_handle(sure_msg *request)
{
    const char *size = sure_query(request, "size");
    return size ? sure_alloc(strtoul(size, NULL, 10)) : sure_printf("%zu", sure_size(request));
}
