#include <sure.h>

sure_msg *sure_handle(sure_msg *request)
{
    return sure_clone(request);
}
