/* Says which version and which instance it is. */
#include "actions.h"

#include <stdbool.h>
#include <sys/random.h>

static const char *version(void)
{
    return getenv("VERSION") ? getenv("VERSION") : "";
}

static unsigned long own_name(void)
{
    static unsigned long name;
    if (!name && getrandom(&name, sizeof name, 0) < 0)
        abort();
    return name;
}

static void serve(sure_conn *connection)
{
    for (sure_msg *message; !sure_receive(connection, &message); sure_free(message))
        sure_send(connection, sure_printf("%lx", own_name()));
}

int sure_init(void)
{
    if (getenv("INIT_MS"))
        sure_sleep_ms(strtol(getenv("INIT_MS"), NULL, 10));
    bool refuses =
        !strcmp(version(), "broken") || (getenv("token") && !strcmp(getenv("token"), "broken"));
    return refuses ? 1 : sure_listen(1, serve);
}

static sure_msg *who(sure_msg *request)
{
    if (number(request, "ms"))
        sure_sleep_ms(number(request, "ms"));
    return sure_printf("%s %lx", version(), own_name());
}

/* After ?pause=, asks ?to= the same. */
static sure_msg *relay(sure_msg *request)
{
    sure_sleep_ms(number(request, "pause"));
    sure_msg *question = sure_alloc(0), *reply;
    sure_set_header(question, "Action", "who");
    sure_set_header(question, "ms", sure_query(request, "ms") ? sure_query(request, "ms") : "0");
    int error = sure_call(sure_query(request, "to"), question, &reply);
    return error
               ? error_name(error)
               : sure_printf("%s %.*s", version(), (int)sure_size(reply), (char *)sure_data(reply));
}

/* ?count= lines, ?ms= apart. */
static sure_msg *drip(sure_msg *request)
{
    sure_conn *stream;
    if (sure_stream(sure_alloc(0), &stream))
        return NULL;
    for (long i = 0; i < number(request, "count"); i++) {
        sure_send(stream, sure_printf("%s %lx\n", version(), own_name()));
        sure_sleep_ms(number(request, "ms"));
    }
    return NULL;
}

/* The same of the answers on one connection to ?to=. */
static sure_msg *converse(sure_msg *request)
{
    sure_conn *connection;
    sure_msg *lines = sure_alloc(0), *answer;
    int error = sure_connect(sure_query(request, "to"), 1, &connection);
    for (long i = 0; !error && i < number(request, "count"); i++) {
        if (!(error = sure_send(connection, sure_printf("?"))) &&
            !(error = sure_receive(connection, &answer)))
            sure_appendf(lines, "%.*s\n", (int)sure_size(answer), (char *)sure_data(answer));
        sure_sleep_ms(number(request, "ms"));
    }
    return error ? error_name(error) : lines;
}

static sure_msg *token(sure_msg *request)
{
    printf("the token is %s\n", getenv("token"));
    return sure_printf("%s", getenv("token"));
}

static sure_msg *note(sure_msg *request)
{
    sure_msg *value = NULL;
    int error =
        sure_size(request) ? sure_store_put("note", request, 0) : sure_store_get("note", &value);
    return value ? value : error_name(error);
}

static sure_msg *crash(sure_msg *request)
{
    abort();
}

static sure_msg *echo(sure_msg *request)
{
    return request;
}

ACTIONS(ACTION(who), ACTION(relay), ACTION(drip), ACTION(converse), ACTION(token), ACTION(note),
        ACTION(crash), ACTION(echo))
