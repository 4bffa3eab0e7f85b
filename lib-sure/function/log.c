/* The function's side of abi/console.h. */
#include "abi/console.h"
#include "function/library.h"

#include <string.h>

#define WAIT_FOR_ROOM (200 * SURE_US)

static void tell_agent(const char *text, size_t size)
{
    batch_run(&(struct sure_op){.kind = SURE_OP_LOG, .body = (uint64_t)text, .body_size = size});
}

static bool has_room(const struct sure_console *console, size_t size)
{
    return console->written + size - console->consumed <= SURE_CONSOLE_TEXT;
}

/* These two return how much they took. */
static size_t send_through_gate(const char *text, size_t size)
{
    /* The text may lie in a message's buffer, where the runtime does not follow addresses. */
    static char piece[SURE_MAX_LOG] LARGE_ZEROS;
    size = sure_min(size, sizeof piece);
    tell_agent(memcpy(piece, text, size), size);
    return size;
}

static size_t append(struct sure_console *console, const char *text, size_t size)
{
    uint64_t written = console->written;
    size = sure_min(size, SURE_MAX_LOG);
    /* Room for all of it, or a line would be left in halves for as long as the agent is busy. */
    if (!has_room(console, size))
        tell_agent(NULL, 0);
    while (!has_room(console, size))
        batch_sleep(function_now() + WAIT_FOR_ROOM);
    size = sure_console_run(written, size);
    memcpy(console->text + written % SURE_CONSOLE_TEXT, text, size);
    console->written = written + size;
    if (!atomic_exchange(&console->will_be_read, true))
        tell_agent(NULL, 0);
    return size;
}

void function_log(const char *text, size_t size)
{
    for (size_t done = 0; done < size;) {
        struct sure_console *console = (struct sure_console *)function_info()->console;
        done += console ? append(console, text + done, size - done)
                        : send_through_gate(text + done, size - done);
    }
}

void function_log_once(bool *logged, const char *line)
{
    if (!*logged)
        function_log(line, strlen(line));
    *logged = true;
}
