/* sure.h and libc, without calls. */
#include "actions.h"

#include <math.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

static int inits;
static sure_msg *allocated_in_init;

int sure_init(void)
{
    inits++;
    allocated_in_init = sure_alloc(1);
    return 0;
}

static const char *or_absent(const char *text)
{
    return text ? text : "(absent)";
}

static sure_msg *echo(sure_msg *request)
{
    return request;
}

static sure_msg *init(sure_msg *request)
{
    return sure_printf("%d %s", inits, allocated_in_init ? "message" : "none");
}

static sure_msg *query(sure_msg *request)
{
    return sure_printf("%s", or_absent(sure_query(request, sure_header(request, "name"))));
}

static sure_msg *env(sure_msg *request)
{
    return sure_printf("%s", or_absent(getenv(sure_query(request, "name"))));
}

static sure_msg *headers(sure_msg *request)
{
    sure_set_header(request, "One", "old");
    sure_set_header(request, "Two", sure_header(request, "x-given"));
    sure_set_header(request, "ONE", sure_header(request, "two"));
    sure_set_status(request, 201);
    return request;
}

static sure_msg *refusals(sure_msg *request)
{
    static char huge[40000];
    memset(huge, 'x', sizeof huge - 1);
    return sure_printf("%d %d %d %d %d %d", sure_set_header(request, "A", "x\r\nB: y"),
                       sure_set_header(request, "A\n", "x"), sure_set_header(request, "", "x"),
                       sure_set_status(request, 99), sure_set_status(request, 600),
                       sure_set_header(request, "A", huge));
}

static sure_msg *format(sure_msg *request)
{
    return sure_printf("%*s", (int)number(request, "size"), "end");
}

static sure_msg *zeros(sure_msg *request)
{
    size_t size = number(request, "size");
    sure_msg *used = sure_alloc(size);
    memset(sure_data(used), 0xff, size);
    sure_free(used);
    return sure_alloc(size);
}

/* Frees nothing. */
static sure_msg *hoard(sure_msg *request)
{
    sure_msg *reply = sure_alloc(8);
    uint64_t count = 0;
    while (sure_alloc(number(request, "size")))
        count++;
    sure_sleep_ms(number(request, "ms"));
    memcpy(sure_data(reply), &count, sizeof count);
    return reply;
}

/* How many KiB malloc gives, and whether a message can still be had then. */
static sure_msg *exhaust(sure_msg *request)
{
    size_t size = number(request, "size"), total = 0;
    void **blocks = NULL;
    for (void **block; (block = malloc(size)); blocks = block, total += size)
        *block = blocks;
    sure_msg *message = sure_alloc(60000);
    for (void **next; blocks; blocks = next) {
        next = *blocks;
        free(blocks);
    }
    return sure_printf("%zu %s", total / 1024, message ? "message" : "none");
}

static sure_msg *memory(sure_msg *request)
{
    enum { SIZE = 1 << 20 };
    size_t nonzero = 0;
    for (int round = 0; round < 3; round++) {
        char *pages = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        for (size_t i = 0; i < SIZE; i++)
            nonzero += pages[i] != 0;
        memset(pages, 1, SIZE);
        munmap(pages, SIZE);
    }
    char *grown = NULL;
    size_t wrong = 0;
    for (size_t size = 1; size <= 32UL * SIZE; size *= 2) {
        char *moved = realloc(grown, size);
        if (!moved)
            abort();
        grown = moved;
        for (size_t earlier = 1; earlier < size; earlier *= 2)
            wrong += grown[earlier - 1] != (char)(earlier % 127);
        grown[size - 1] = (char)(size % 127);
    }
    free(grown);
    return sure_printf("%zu %zu", nonzero, wrong);
}

static sure_msg *libc(sure_msg *request)
{
    uint64_t random = 0;
    ssize_t got = getrandom(&random, sizeof random, 0);
    time_t now = time(NULL);
    char day[16];
    strftime(day, sizeof day, "%Y", localtime(&(time_t){86400L * 366}));
    return sure_printf("%ld %zd %lu %.3f %s", now, got, random, sqrt((double)number(request, "n")),
                       day);
}

static sure_msg *print(sure_msg *request)
{
    fwrite(sure_data(request), 1, sure_size(request), stdout);
    return sure_alloc(0);
}

static sure_msg *dprint(sure_msg *request)
{
    dprintf(STDOUT_FILENO, "unbuffered %s\n", sure_path(request));
    return sure_alloc(0);
}

static sure_msg *missing(sure_msg *request)
{
    return error_name(socket(AF_INET, SOCK_STREAM, 0) < 0 ? -errno : 0);
}

/* Sleeps, and says what became of its errno and of a value on its stack meanwhile. */
static sure_msg *nap(sure_msg *request)
{
    volatile long own = number(request, "own");
    errno = (int)own;
    int result = sure_sleep_ms(number(request, "ms"));
    return sure_printf("%d %d %ld", result, errno, own);
}

static sure_msg *block(sure_msg *request)
{
    return error_name(usleep(number(request, "ms") * 1000));
}

ACTIONS(ACTION(echo), ACTION(init), ACTION(query), ACTION(env), ACTION(headers), ACTION(refusals),
        ACTION(format), ACTION(zeros), ACTION(hoard), ACTION(exhaust), ACTION(memory), ACTION(libc),
        ACTION(print), ACTION(dprint), ACTION(missing), ACTION(nap), ACTION(block))
