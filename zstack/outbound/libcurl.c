#include "outbound/libcurl.h"

#include <dlfcn.h>
#include <err.h>

#define LIBRARY "libcurl.so.4"
#define FIND(name) &&(libcurl.name = dlsym(library, "curl_" #name))

struct libcurl libcurl;

bool libcurl_load(void)
{
    static bool tried, loaded;
    if (tried)
        return loaded;
    tried = true;
    void *library = dlopen(LIBRARY, RTLD_NOW);
    if (!(library LIBCURL_FUNCTIONS(FIND)))
        warnx("cannot load " LIBRARY ": %s", dlerror());
    else if (!(loaded = !libcurl.global_init(CURL_GLOBAL_DEFAULT)))
        warnx("cannot initialise " LIBRARY);
    return loaded;
}
