#include <sure.h>

/* `new` shows that this is compiled as C. */
sure_msg *twice(sure_msg *new)
{
    sure_append(new, sure_data(new), sure_size(new));
    return new;
}
