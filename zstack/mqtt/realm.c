#include "mqtt/realm.h"

#include "mqtt/retained.h"

#include <search.h>
#include <stdlib.h>

struct realm anonymous_realm;
struct realms app_realms;
static void *by_space;

static int compare(const void *left, const void *right)
{
    uintptr_t a = (uintptr_t) * (struct topic_space *const *)left;
    uintptr_t b = (uintptr_t) * (struct topic_space *const *)right;
    return (a > b) - (a < b);
}

struct realm *realm_of(struct topic_space *space)
{
    struct realm **found = tfind(&space, &by_space, compare);
    if (found)
        return *found;
    struct realm *realm = calloc(1, sizeof *realm);
    if (!realm)
        return NULL;
    realm->space = space;
    if (!tsearch(realm, &by_space, compare)) {
        free(realm);
        return NULL;
    }
    SLIST_INSERT_HEAD(&app_realms, realm, entry);
    retained_file_load(realm);
    return realm;
}
