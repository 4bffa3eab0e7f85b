/* An app's store, as the agent sees it: a file, and a function that the gateway answers. */
#include "node/store.h"

#include "app/text.h"
#include "host/host.h"
#include "orders.h"
#include "store/store.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define FOLDER "store"

/* Its full path, since SQLite opens nothing by a folder's descriptor. NULL sets errno. */
static char *make_folder(int state)
{
    if (mkdirat(state, FOLDER, 0700) < 0 && errno != EEXIST)
        return NULL;
    char *link = host_format("/proc/self/fd/%d/" FOLDER, state);
    char *path = realpath(link, NULL);
    free(link);
    return path;
}

const struct app_function *store_of_app(const struct app *app, int state)
{
    char *folder = make_folder(state);
    if (!folder) {
        text_complain("cannot make '" FOLDER "' in the state folder: %s", strerror(errno));
        return NULL;
    }
    char *path = host_format("%s/%s.db", folder, app->name);
    free(folder);
    /* SQLite's limit on a path is below that of the gateway's order. */
    const char *fault = store_prepare(path);
    if (fault) {
        text_complain("cannot use %s as the store of %s: %s", path, app->name, fault);
        free(path);
        return NULL;
    }
    struct app_function *spec = host_calloc(1, sizeof *spec);
    *spec = (struct app_function){
        .name = STORE_TARGET,
        .timeout = SURE_MAX_TIMEOUT, /* a call has its caller's deadline */
        .max_body = STORE_MAX_CALL,
        .kind = SERVICE_STORE,
        .address = path,
    };
    return spec;
}
