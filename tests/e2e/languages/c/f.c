/* What test_languages.py asks of every language. */
#include <sure.h>
#include <sure_language.h>

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int inits, reseeds, count;

static sure_msg *shout(sure_msg *message)
{
    char *text = sure_data(message);
    for (size_t i = 0; i < sure_size(message); i++)
        text[i] = (char)toupper((unsigned char)text[i]);
    return message;
}

static void serve(sure_conn *connection)
{
    for (sure_msg *word; !sure_receive(connection, &word);)
        sure_send(connection, shout(word));
}

int sure_init(void)
{
    inits++;
    return sure_listen(7, serve);
}

void sure_reseed(void)
{
    reseeds++;
}

static sure_msg *show(sure_msg *request)
{
    sure_msg *reply = sure_printf("%s %s %s", sure_method(request), sure_query(request, "q"),
                                  sure_header(request, "x-in"));
    sure_set_status(reply, 201);
    sure_add_header(reply, "X-Out", "a");
    sure_add_header(reply, "X-Out", "b");
    return reply;
}

static sure_msg *call(sure_msg *request)
{
    sure_msg *reply;
    sure_set_path(request, "/shout");
    int error = sure_call(sure_query(request, "to"), request, &reply);
    return error ? sure_printf("error %d", -error) : reply;
}

static sure_msg *call_all(sure_msg *request)
{
    sure_set_path(request, "/shout");
    sure_task tasks[] = {{"back", sure_clone(request)}, {"nobody", request}};
    sure_call_all(tasks, 2);
    sure_appendf(tasks[0].reply, " error %d", -tasks[1].error);
    return tasks[0].reply;
}

static sure_msg *store(sure_msg *request)
{
    sure_msg *old, *value, *keys;
    if (sure_store_put("k/1", request, 0) || sure_store_get("k/1", &old) ||
        sure_store_swap("k/1", old, sure_printf("new"), 0) ||
        sure_store_swap("k/1", old, sure_printf("newer"), 0) != -EAGAIN ||
        sure_store_get("k/1", &value) || sure_store_list("k/", NULL, &keys) ||
        sure_store_delete("k/1") || sure_store_get("k/1", NULL) != -ENOENT)
        return NULL;
    sure_appendf(old, " %.*s %s", (int)sure_size(value), (char *)sure_data(value),
                 (char *)sure_data(keys));
    return old;
}

static sure_msg *stream(sure_msg *request)
{
    sure_conn *parts;
    sure_stream(sure_printf("a"), &parts);
    sure_send(parts, sure_printf("b"));
    if (sure_query(request, "fail"))
        sure_language_fail();
    sure_send(parts, sure_printf("c"));
    return NULL;
}

static sure_msg *converse(sure_msg *request)
{
    sure_conn *connection;
    sure_msg *answer = NULL;
    if (!sure_connect("back", 7, &connection) && !sure_send(connection, request))
        sure_receive(connection, &answer);
    return answer;
}

static sure_msg *surroundings(void)
{
    char note[32] = "";
    FILE *file = fopen("note.txt", "r");
    fgets(note, sizeof note, file);
    fclose(file);
    puts("a printed line");
    return sure_printf("%d %d %s %s", inits, reseeds, getenv("GREETING"), note);
}

sure_msg *sure_handle(sure_msg *request)
{
    const char *path = sure_path(request);
    if (sure_topic(request)) {
        sure_appendf(request, " on %s", sure_topic(request));
        return sure_store_put("heard", request, 0) ? NULL : sure_alloc(0);
    }
    if (!strcmp(path, "/publish")) {
        sure_msg *heard = NULL;
        if (!sure_publish("news/today", request))
            sure_store_get("heard", &heard);
        return heard;
    }
    if (!strcmp(path, "/meet")) {
        static int arrived;
        for (arrived++; arrived < 4;)
            sure_sleep_ms(1);
        return request;
    }
    if (!strcmp(path, "/show"))
        return show(request);
    if (!strcmp(path, "/shout"))
        return shout(request);
    if (!strcmp(path, "/call"))
        return call(request);
    if (!strcmp(path, "/call_all"))
        return call_all(request);
    if (!strcmp(path, "/store"))
        return store(request);
    if (!strcmp(path, "/stream"))
        return stream(request);
    if (!strcmp(path, "/connect"))
        return converse(request);
    if (!strcmp(path, "/surroundings"))
        return surroundings();
    if (!strcmp(path, "/count"))
        return sure_printf("%d", ++count);
    fputs("failed on purpose\n", stderr);
    return NULL;
}
