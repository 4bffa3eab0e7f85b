/* Debian's libraries, unchanged. */
#include "actions.h"

#include <jansson.h>
#include <png.h>
#include <sqlite3.h>
#include <zlib.h>

static sure_msg *sorted(sure_msg *request)
{
    json_t *value = json_loadb(sure_data(request), sure_size(request), 0, NULL);
    char *text = json_dumps(value, JSON_SORT_KEYS | JSON_COMPACT);
    sure_msg *reply = text ? sure_printf("%s", text) : NULL;
    free(text);
    json_decref(value);
    return reply;
}

static sure_msg *compressed(sure_msg *request)
{
    uLongf size = compressBound(sure_size(request));
    sure_msg *reply = sure_alloc(size);
    if (compress(sure_data(reply), &size, sure_data(request), sure_size(request)) != Z_OK)
        return NULL;
    return sure_resize(reply, size) ? NULL : reply;
}

static sure_msg *pixel(sure_msg *request)
{
    png_image image = {.version = PNG_IMAGE_VERSION, .width = 1, .height = 1};
    char bytes[256];
    size_t size = sizeof bytes;
    if (!png_image_write_to_memory(&image, bytes, &size, 0, "x", 0, NULL))
        return NULL;
    return sure_append(request, bytes, size) ? NULL : request;
}

static int add_row(void *rows, int count, char **values, char **names)
{
    (void)count, (void)names;
    return sure_appendf(rows, "%s;", values[0]);
}

static sure_msg *sql(sure_msg *request)
{
    sqlite3 *database;
    sure_msg *rows = sure_alloc(0);
    if (sure_append(request, "", 1))
        return NULL;
    if (sqlite3_open(sure_query(request, "path"), &database) ||
        sqlite3_exec(database, sure_data(request), add_row, rows, NULL))
        sure_appendf(rows, "%s", sqlite3_errmsg(database));
    sqlite3_close(database);
    return rows;
}

ACTIONS(ACTION(sorted), ACTION(compressed), ACTION(pixel), ACTION(sql))
