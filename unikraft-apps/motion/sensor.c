/* Checks a sensor's report, and says which room is occupied. */
#include <stdio.h>
#include <string.h>
#include <sure.h>

#define NAME "[A-Za-z0-9_-]"

static sure_msg *refuse(const char *reason)
{
    sure_msg *reply = sure_printf("%s\n", reason);
    sure_set_status(reply, 400);
    return reply;
}

sure_msg *sure_handle(sure_msg *request)
{
    const char *source = sure_topic(request) ?: sure_path(request) + 1, *body = sure_data(request);
    char room[64], topic[80];
    int end = 0;
    sscanf(source, "sensors/%63" NAME "/%*63" NAME "%n", room, &end);
    if (!end || source[end])
        return refuse("report to sensors/ROOM/SENSOR; a name has up to 63 of " NAME);

    size_t size = sure_size(request);
    while (size && (body[size - 1] == '\n' || body[size - 1] == '\r'))
        size--;
    if (size != 1 || (*body != '0' && *body != '1'))
        return refuse("report 1 for motion, or 0 for none");
    snprintf(topic, sizeof topic, "occupied/%s", room);
    return *body == '1' && sure_publish(topic, sure_alloc(0)) ? NULL : sure_alloc(0);
}
