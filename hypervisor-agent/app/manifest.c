#include "app/manifest.h"

#include "abi/bounds.h"
#include "app/files.h"
#include "app/schema.h"
#include "app/text.h"
#include "host/host.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_MANIFEST_MIB 1

/* As the user would type it, so that an editor can follow a message. */
static char *manifest_path(const char *folder)
{
    if (!*folder || !strcmp(folder, "."))
        return host_format(MANIFEST_FILE);
    return host_format("%s%s" MANIFEST_FILE, folder, folder[strlen(folder) - 1] == '/' ? "" : "/");
}

static bool read_file(const char *path, char **text, size_t *size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a FIFO must not hang us */
    int error = fd < 0 ? -errno : files_read(fd, MAX_MANIFEST_MIB * SURE_MIB, text, size);
    if (fd >= 0)
        close(fd);
    if (error == -EFBIG)
        return text_complain("%s is too large; keep it to %dMiB", path, MAX_MANIFEST_MIB);
    return !error || text_complain("cannot read %s: %s; name a folder that holds a " MANIFEST_FILE
                                   ", or make one with 'sure new NAME'",
                                   path, strerror(-error));
}

static bool read_text(struct app *app, const char *path, const char *text, size_t size)
{
    struct reader reader = {.app = app};
    if (!document_parse(&reader.document, path, text, size))
        return false;
    yaml_node_t *root = yaml_document_get_root_node(&reader.document.tree);
    bool ok = schema_read(&reader, &schema_of_app, root, root);
    document_close(&reader.document);
    return ok;
}

bool manifest_load(struct app *app, const char *folder)
{
    *app = (struct app){0};
    char *path = manifest_path(folder), *text = NULL;
    size_t size = 0;
    bool ok = read_file(path, &text, &size);
    if (ok && !(app->folder = realpath(folder, NULL)))
        ok = text_complain("cannot find the folder '%s': %s", folder, strerror(errno));
    ok = ok && read_text(app, path, text, size);
    free(text);
    free(path);
    return ok;
}

static void free_strings(char **strings, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free(strings[i]);
    free(strings);
}

void manifest_free(struct app *app)
{
    for (size_t i = 0; i < app->function_count; i++) {
        struct app_function *function = &app->functions[i];
        free(function->name);
        free_strings(function->sources, function->source_count);
        free_strings(function->files, function->file_count);
        free_strings(function->libraries, function->library_count);
        free(function->entry);
        free(function->route);
        free(function->calls);
        free_strings(function->accepts, function->accept_count);
        free_strings(function->env, function->env_count);
        free_strings(function->secrets, function->secret_count);
        free_strings(function->filters, function->filter_count);
        free_strings(function->topics, function->topic_count);
        free(function->cron);
        free(function->image);
        free(function->sanitized);
        free(function->address);
    }
    free(app->functions);
    free_strings(app->outsiders, app->outsider_count);
    free_strings(app->hosts, app->host_count);
    free_strings(app->exports_in, app->export_in_count);
    free_strings(app->exports_out, app->export_out_count);
    free(app->export_secret);
    free(app->name);
    free(app->folder);
}
