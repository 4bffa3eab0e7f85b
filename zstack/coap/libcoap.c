#include "coap/libcoap.h"

#include <dlfcn.h>
#include <err.h>

#define LIBRARY "libcoap-3-openssl.so.3"
#define FIND(name) &&(libcoap.name = dlsym(library, "coap_" #name))

struct libcoap libcoap;

bool libcoap_load(void)
{
    void *library = dlopen(LIBRARY, RTLD_NOW);
    if (!(library LIBCOAP_FUNCTIONS(FIND))) {
        warnx("cannot load " LIBRARY ": %s; install libcoap3", dlerror());
        return false;
    }
    libcoap.startup();
    libcoap.set_log_level(0); /* at any other, a stranger's packet can write a line */
    return true;
}
