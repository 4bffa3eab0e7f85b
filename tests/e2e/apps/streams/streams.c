/* Calls at once, streamed replies and connections. */
#include "actions.h"

enum { ECHO = 1, GREET, CRASH, IGNORE, DAWDLE, MOST_TASKS = 400 };

static long sent, streaming;
static int last_error, is_dismissed;
static sure_conn *audience;

static void echo(sure_conn *connection)
{
    sure_msg *message;
    while (!(last_error = sure_receive(connection, &message)) && !sure_send(connection, message))
        continue;
}

static void greet(sure_conn *connection)
{
    for (int i = 0; i < 3; i++)
        sure_send(connection, sure_printf("%d", i));
}

static void crash_on_message(sure_conn *connection)
{
    sure_msg *message;
    sure_receive(connection, &message);
    abort();
}

static void ignore(sure_conn *connection)
{
    sure_sleep_ms(60000);
}

/* Reads more slowly than anybody sends, and never sleeps. */
static void dawdle(sure_conn *connection)
{
    streaming++;
    for (sure_msg *message; !is_dismissed && !sure_receive(connection, &message);) {
        for (volatile int i = 0; i < 30000; i++)
            continue;
        sure_free(message);
    }
    streaming--;
}

int sure_init(void)
{
    return sure_listen(ECHO, echo) || sure_listen(GREET, greet) ||
           sure_listen(CRASH, crash_on_message) || sure_listen(IGNORE, ignore) ||
           sure_listen(DAWDLE, dawdle) || sure_listen(ECHO, greet) != -EADDRINUSE;
}

static const char *name_of(int result)
{
    return result ? strerrorname_np(-result) : "OK";
}

static sure_msg *stats(sure_msg *request)
{
    return sure_printf("%ld %ld %s", sent, streaming, name_of(last_error));
}

static sure_msg *dismiss(sure_msg *request)
{
    is_dismissed = 1;
    return request;
}

static sure_msg *nap(sure_msg *request)
{
    sure_sleep_ms(number(request, "ms"));
    return request;
}

/* One task for each line of the body: FUNCTION SLEEP_MS TIMEOUT_MS. */
static sure_msg *all(sure_msg *request)
{
    static sure_task tasks[MOST_TASKS];
    const char *action = sure_query(request, "action");
    size_t count = 0;
    sure_append(request, "", 1);
    for (char *text = sure_data(request), *line; (line = strsep(&text, "\n")); count++) {
        tasks[count] = (sure_task){strsep(&line, " "), sure_printf("%zu", count)};
        sure_set_header(tasks[count].request, "Action", action ? action : "nap");
        sure_set_header(tasks[count].request, "ms", strsep(&line, " "));
        tasks[count].timeout_ms = strtol(line, NULL, 10);
    }
    sure_msg *report = sure_printf("%s", name_of(sure_call_all(tasks, count)));
    for (sure_task *task = tasks; task < tasks + count; task++)
        sure_appendf(report, " %s%.*s", task->error ? name_of(task->error) : "",
                     (int)sure_size(task->reply), (char *)sure_data(task->reply));
    return report;
}

/* Sends ?count= parts of ?size=, part n being all of byte n, ?ms= apart. May then ?crash=. */
static sure_msg *parts(sure_msg *request)
{
    if (number(request, "delay"))
        sure_sleep_ms(number(request, "delay"));
    sure_msg *start = sure_printf("start");
    sure_set_header(start, "Content-Type", "text/event-stream");
    sure_conn *stream;
    int error = sure_stream(start, &stream);
    streaming++;
    for (long i = 0; !error && i < number(request, "count"); i++) {
        sure_msg *part = sure_alloc(number(request, "size"));
        memset(sure_data(part), (int)i, sure_size(part));
        error = sure_send(stream, part);
        sent += !error;
        if (!error && number(request, "ms"))
            error = sure_sleep_ms(number(request, "ms"));
    }
    if (number(request, "crash"))
        abort();
    streaming--;
    last_error = error;
    return NULL;
}

/* Streams whatever later requests tell, until its client goes. */
static sure_msg *attend(sure_msg *request)
{
    sure_msg *nothing;
    if (!sure_stream(sure_alloc(0), &audience))
        last_error = sure_receive(audience, &nothing);
    audience = NULL;
    return NULL;
}

static sure_msg *tell(sure_msg *request)
{
    return error_name(sure_send(audience, request));
}

/* Calls ?to= with this query, and answers with the whole reply. */
static sure_msg *gather(sure_msg *request)
{
    sure_msg *call = sure_alloc(0), *reply;
    sure_set_header(call, "Action", "parts");
    for (const char *const *name = (const char *[]){"count", "size", "ms", "crash", NULL}; *name;
         name++)
        sure_set_header(call, *name, sure_query(request, *name));
    int error = sure_call(sure_query(request, "to"), call, &reply);
    return error ? error_name(error) : reply;
}

static size_t size_of(unsigned *seed, long bits)
{
    return rand_r(seed) % (2UL << rand_r(seed) % bits);
}

static int check_echo(sure_conn *connection, size_t size, long number)
{
    sure_msg *message;
    int error = sure_receive(connection, &message);
    const unsigned char *bytes = sure_data(message);
    for (size_t i = 0; !error && i < sure_size(message); i++)
        error = bytes[i] == (unsigned char)number ? 0 : -EBADMSG;
    if (!error && sure_size(message) != size)
        error = -EBADMSG;
    sure_free(message);
    return error;
}

/* Has ?count= messages of up to 2^?bits= bytes echoed, ?ahead= at a time. */
static sure_msg *chat(sure_msg *request)
{
    sure_conn *connection;
    int error = sure_connect(sure_query(request, "to"), number(request, "port"), &connection);
    unsigned send_seed = number(request, "seed"), check_seed = send_seed;
    long count = number(request, "count"), bits = number(request, "bits"), checked = 0;
    for (long i = 0; !error && checked < count;) {
        if (i < count && i - checked < number(request, "ahead")) {
            sure_msg *message = sure_alloc(size_of(&send_seed, bits));
            memset(sure_data(message), (int)i++, sure_size(message));
            error = sure_send(connection, message);
        } else {
            error = check_echo(connection, size_of(&check_seed, bits), checked++);
        }
    }
    return error_name(error);
}

/* Sends the request if it has a body, then lists all that comes. */
static sure_msg *hear(sure_msg *request)
{
    sure_conn *connection;
    sure_msg *report = sure_alloc(0), *message;
    int error = sure_connect(sure_query(request, "to"), number(request, "port"), &connection);
    if (!error && sure_size(request))
        error = sure_send(connection, request);
    while (!error && !(error = sure_receive(connection, &message)))
        sure_appendf(report, "%.*s ", (int)sure_size(message), (char *)sure_data(message));
    sure_appendf(report, "%s", name_of(error));
    return report;
}

/* Sends for as long as it can. Answers with how many KiB went, and why no more did. */
static sure_msg *flood(sure_msg *request)
{
    sure_conn *connection;
    int error = sure_connect(sure_query(request, "to"), number(request, "port"), &connection);
    int count = 0;
    while (!error && !(error = sure_send(connection, sure_alloc(1024))))
        count++;
    return sure_printf("%d %s", count, name_of(error));
}

ACTIONS(ACTION(stats), ACTION(nap), ACTION(all), ACTION(parts), ACTION(attend), ACTION(tell),
        ACTION(gather), ACTION(chat), ACTION(hear), ACTION(flood), ACTION(dismiss))
