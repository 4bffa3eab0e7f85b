/*
 * iceoryx FOLDER MS CLIENT_CPU SERVER_CPU
 *
 * The driver's loop as iceoryx2's requests and responses of 64 bytes, with both sides polling.
 * Prints the microseconds for each call. iceoryx/ is the transport. It keeps its files in FOLDER,
 * whose name also starts those of its shared memory.
 */
#include "pair.h"
#include "payload.h"
#include "window.h"
#include <stdatomic.h>
#include <stdio.h>

#define SIZE 64

void iceoryx_serve(const char *folder, void (*answer)(uint64_t *words), const atomic_bool *stop);
void iceoryx_call(const char *folder, uint64_t *words, bool (*on_reply)(uint64_t *words));

static struct payload payload;
static struct window window;
static atomic_bool stop;

/* The server returns rather than dies, so that it removes its shared memory. */
static void on_stop(int signal_number)
{
    (void)signal_number;
    stop = true;
}

static void answer(uint64_t *words)
{
    payload_sign(words, SIZE, false);
}

static bool on_reply(uint64_t *words)
{
    bool more = window_count(&window);
    if (!payload_check(&payload, words, !more))
        errx(1, "wrong reply");
    payload_stamp(&payload, words);
    return more;
}

int main(int argc, char **argv)
{
    if (argc != 5)
        errx(2, "usage: iceoryx FOLDER MS CLIENT_CPU SERVER_CPU");
    pid_t server = pair_fork(number(argv[3]), number(argv[4]));
    if (server == 0) {
        signal(SIGTERM, on_stop);
        iceoryx_serve(argv[1], answer, &stop);
        return 0;
    }
    uint64_t words[SIZE / sizeof(uint64_t)] = {0};
    payload = payload_fill(words, SIZE, false, 0);
    payload_stamp(&payload, words);
    window = window_open(number(argv[2]), 1);
    iceoryx_call(argv[1], words, on_reply);
    pair_stop(server);
    printf("%.9g\n", window.us_each);
    return 0;
}
