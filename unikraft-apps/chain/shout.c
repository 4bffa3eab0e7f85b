/* Turns a message to upper case in place, and hands it back. */
#include <ctype.h>
#include <sure.h>

sure_msg *sure_handle(sure_msg *request)
{
    unsigned char *text = sure_data(request);
    for (size_t i = 0; i < sure_size(request); i++)
        text[i] = toupper(text[i]);
    return request;
}
