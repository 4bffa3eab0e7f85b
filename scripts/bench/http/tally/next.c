/* Answers a number, in decimal, with the one after it. */
#include <sure.h>

sure_msg *sure_handle(sure_msg *request)
{
    const char *digits = sure_data(request);
    unsigned number = 0;
    for (size_t i = 0; i < sure_size(request); i++)
        number = number * 10 + (digits[i] - '0');
    return sure_printf("%u", number + 1);
}
