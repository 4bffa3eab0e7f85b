/*
 * A bad neighbour. It keeps at what the query says until it is killed, and returns only on failure.
 *
 *   ?do=spin
 *   ?do=print
 *   ?do=call&to=FUNCTION&size=S
 *
 * Without a query, as when it is called, it echoes.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sure.h>

static sure_msg *call_for_ever(const char *callee, size_t size)
{
    sure_msg *message = sure_alloc(size);
    int error;
    while (!(error = sure_call(callee, message, &message)))
        continue;
    return sure_printf("%s", strerror(-error));
}

sure_msg *sure_handle(sure_msg *request)
{
    const char *action = sure_query(request, "do");
    if (!action)
        return request;
    if (!strcmp(action, "call"))
        return call_for_ever(sure_query(request, "to"),
                             strtoul(sure_query(request, "size"), NULL, 10));
    if (!strcmp(action, "print"))
        for (unsigned long line = 0;; line++)
            printf("%0100lu\n", line);
    for (;;)
        continue;
}
