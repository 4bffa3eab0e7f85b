/* Says who got the request, and what it saw of the header or query parameter that it names. */
#include <stdlib.h>
#include <sure.h>

sure_msg *sure_handle(sure_msg *request)
{
    const char *header = sure_query(request, "header");
    const char *value = header ? sure_header(request, header) : sure_query(request, "value");
    return sure_printf("%s %s %s [%s]", getenv("NAME"), sure_method(request), sure_path(request),
                       value ? value : "absent");
}
