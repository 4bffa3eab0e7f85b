/*
 * grpc ADDRESS sleep|spin CALLERS MS CLIENT_CPU SERVER_CPU
 *
 * The driver's loop as unary gRPC calls of 64 bytes. Prints the microseconds for each call.
 */
#include "../baseline/grpc/unary.h"
#include "pair.h"
#include "payload.h"
#include "window.h"
#include <stdio.h>
#include <string.h>

#define MAX_CALLERS 256
#define SIZE 64

static struct caller {
    uint64_t words[SIZE / sizeof(uint64_t)];
    struct payload payload;
} callers[MAX_CALLERS];
static size_t active;
static struct window window;

static void copy_body(uint64_t *words, const struct unary_message *message)
{
    if (message->body_size != SIZE)
        errx(1, "a message of %zu bytes", message->body_size);
    memcpy(words, message->body, SIZE);
}

static void on_request(uint64_t request, const struct unary_message *message)
{
    uint64_t words[SIZE / sizeof(uint64_t)];
    copy_body(words, message);
    payload_sign(words, SIZE, false);
    unary_reply(request, &(struct unary_message){.body = (char *)words, .body_size = SIZE});
}

static void call(size_t index)
{
    uint64_t *words = callers[index].words;
    payload_stamp(&callers[index].payload, words);
    unary_call(0, index, &(struct unary_message){.body = (char *)words, .body_size = SIZE});
}

static void on_reply(uint64_t index, const struct unary_message *message)
{
    struct caller *caller = &callers[index];
    bool more = window_count(&window);
    copy_body(caller->words, message);
    if (!payload_check(&caller->payload, caller->words, !more))
        errx(1, "wrong reply");
    if (more)
        call(index);
    else
        active--;
}

int main(int argc, char **argv)
{
    if (argc != 7 || (active = number(argv[3])) < 1 || active > MAX_CALLERS)
        errx(2, "usage: grpc ADDRESS sleep|spin 1..%d MS CLIENT_CPU SERVER_CPU", MAX_CALLERS);
    int timeout_ms = strcmp(argv[2], "spin") == 0 ? 0 : -1;

    pid_t server = pair_fork(number(argv[5]), number(argv[6]));
    if (server == 0) {
        unary_serve(argv[1], on_request);
        for (;;)
            unary_step(timeout_ms);
    }
    unary_dial(argv[1], on_reply);
    window = window_open(number(argv[4]), active);
    for (size_t i = 0; i < active; i++) {
        callers[i].payload = payload_fill(callers[i].words, SIZE, false, i);
        call(i);
    }
    while (active)
        unary_step(timeout_ms);
    pair_stop(server);
    printf("%.9g\n", window.us_each);
    return 0;
}
