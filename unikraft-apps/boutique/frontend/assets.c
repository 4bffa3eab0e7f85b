/* The style sheet and the pictures, from the bundled folder. */
#include "pages.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* NULL unless the name is one plain word and a known ending, which keeps it inside the folder. */
static const char *content_type(const char *name)
{
    while (isalnum((unsigned char)*name))
        name++;
    if (strcmp(name, ".svg") == 0)
        return "image/svg+xml";
    return strcmp(name, ".css") == 0 ? "text/css; charset=utf-8" : NULL;
}

static sure_msg *read_whole(int file)
{
    struct stat status;
    sure_msg *body = fstat(file, &status) ? NULL : sure_alloc(status.st_size);
    return body && read(file, sure_data(body), status.st_size) == status.st_size ? body : NULL;
}

sure_msg *send_asset(struct visit *visit)
{
    const char *path = sure_path(visit->request);
    const char *type = content_type(path + strlen("/static/"));
    int file = type ? open(path + 1, O_RDONLY) : -1;
    if (file < 0) {
        complain(&visit->problem, 404, "There is no such file.");
        return NULL;
    }
    sure_msg *reply = read_whole(file);
    close(file);
    sure_set_header(reply, "Content-Type", type);
    sure_set_header(reply, "Cache-Control", "public, max-age=3600");
    /* A shared cache must never hand one session's cookie to everybody. */
    visit->new_session = false;
    return reply;
}
