#include <sure.h>

sure_msg *sure_handle(sure_msg *request)
{
    return sure_sleep_ms(20) ? NULL : request;
}
