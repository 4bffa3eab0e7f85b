/* Both ends of a call. */
#include "actions.h"

#include <unistd.h>

static long handled, inside, most_inside;
static int last_sleep_result = 1;

/* Passes its request to ?to=, as ?action=, and answers with the reply or the error's name. */
static sure_msg *forward(sure_msg *request)
{
    char to[128];
    snprintf(to, sizeof to, "%s", sure_query(request, "to"));
    sure_set_header(request, "Action", sure_query(request, "action"));
    sure_set_header(request, "ms", sure_query(request, "ms"));
    sure_msg *reply;
    int error = sure_call(to, request, &reply);
    return error ? error_name(error) : reply;
}

static sure_msg *invert(sure_msg *request)
{
    unsigned char *bytes = sure_data(request);
    for (size_t i = 0, size = sure_size(request); i < size; i++)
        bytes[i] = ~bytes[i];
    return request;
}

static sure_msg *describe(sure_msg *request)
{
    const char *secret = sure_header(request, "Secret");
    sure_msg *reply = sure_printf("%s %s %s", sure_method(request), sure_path(request),
                                  secret ? secret : "(absent)");
    sure_set_status(reply, 418);
    sure_set_header(reply, "Inner", "yes");
    return reply;
}

static sure_msg *inspect(sure_msg *request)
{
    sure_msg *reply;
    sure_set_header(request, "Action", "describe");
    if (sure_call("back", request, &reply))
        return NULL;
    return sure_printf("%d %s", sure_status(reply), sure_header(reply, "inner"));
}

static sure_msg *dawdle(sure_msg *request)
{
    handled++;
    most_inside = ++inside > most_inside ? inside : most_inside;
    last_sleep_result = sure_sleep_ms(number(request, "ms"));
    inside--;
    return request;
}

static sure_msg *stats(sure_msg *request)
{
    return sure_printf("%ld %ld %ld %d", handled, inside, most_inside, last_sleep_result);
}

static sure_msg *recurse(sure_msg *request)
{
    long depth = number(request, "depth");
    char deeper[32];
    snprintf(deeper, sizeof deeper, "%ld", depth + 1);
    sure_set_header(request, "Action", "recurse");
    sure_set_header(request, "depth", deeper);
    sure_msg *reply;
    const char *next = sure_header(request, "across") ? getenv("ACROSS") : "front";
    sure_set_header(request, "across", sure_header(request, "across"));
    int error = sure_call(next, request, &reply);
    return error ? sure_printf("%s at %ld", strerrorname_np(-error), depth) : reply;
}

/* Many calls of many sizes, each checked. Answers with how many were right. */
static sure_msg *burst(sure_msg *request)
{
    unsigned seed = number(request, "seed");
    long right = 0;
    for (long i = number(request, "count"); i > 0; i--) {
        size_t size = rand_r(&seed) % (2UL << rand_r(&seed) % 17);
        unsigned char fill = rand_r(&seed);
        sure_msg *message = sure_alloc(size);
        memset(sure_data(message), fill, size);
        sure_set_header(message, "Action", "invert");
        if (sure_call(sure_query(request, "to"), message, &message))
            break;
        const unsigned char *bytes = sure_data(message);
        size_t same = 0;
        while (same < sure_size(message) && bytes[same] == (unsigned char)~fill)
            same++;
        right += same == size && sure_size(message) == size;
        sure_free(message);
    }
    return sure_printf("%ld", right);
}

/* Keeps a large small message for a while, and answers with it. */
static sure_msg *bulky(sure_msg *request)
{
    sure_msg *reply = sure_alloc(60000);
    sure_sleep_ms(number(request, "ms"));
    return reply;
}

/* Stops the whole instance. */
static sure_msg *stall(sure_msg *request)
{
    usleep(number(request, "ms") * 1000);
    return request;
}

/* Sends ?to= a new message of ?size=. */
static sure_msg *dump(sure_msg *request)
{
    sure_msg *message = sure_alloc(number(request, "size"));
    if (!message)
        return error_name(-ENOMEM);
    sure_set_header(message, "Action", number(request, "onwards") ? "shed" : "stats");
    return error_name(sure_call(sure_query(request, "to"), message, NULL));
}

static sure_msg *shed(sure_msg *request)
{
    sure_set_header(request, "Action", "stats");
    return error_name(sure_call("single", request, NULL));
}

static sure_msg *crash(sure_msg *request)
{
    abort();
}

static sure_msg *spin(sure_msg *request)
{
    for (;;)
        __asm__ volatile("");
    return NULL;
}

static sure_msg *nothing(sure_msg *request)
{
    return NULL;
}

ACTIONS(ACTION(forward), ACTION(invert), ACTION(describe), ACTION(inspect), ACTION(dawdle),
        ACTION(stats), ACTION(recurse), ACTION(burst), ACTION(bulky), ACTION(stall), ACTION(dump),
        ACTION(shed), ACTION(crash), ACTION(spin), ACTION(nothing))
