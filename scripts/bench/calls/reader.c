/* Reads every byte of a message, signs for it, and hands it back. */
#include "payload.h"
#include <sure.h>

sure_msg *sure_handle(sure_msg *request)
{
    payload_sign(sure_data(request), sure_size(request), true);
    return request;
}
