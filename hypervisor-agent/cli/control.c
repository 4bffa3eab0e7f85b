#include "cli/control.h"

#include "app/text.h"
#include "cli/state.h"
#include "host/host.h"
#include "node/node.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

static FILE *connect_to_node(void)
{
    int state = state_open();
    if (state < 0)
        return NULL;
    struct sockaddr_un address = host_socket_address(state, NODE_CONTROL_SOCKET);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    FILE *stream = NULL;
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) ||
        !(stream = fdopen(fd, "r+"))) {
        state_fail_to_connect(errno);
        if (fd >= 0)
            close(fd);
    }
    close(state);
    return stream;
}

static json_t *exchange(FILE *node, const json_t *request)
{
    /* A node that hangs up should give a message, not end us in silence. */
    sighandler_t before = signal(SIGPIPE, SIG_IGN);
    bool sent = !json_dumpf(request, node, JSON_COMPACT) && !fflush(node) &&
                !shutdown(fileno(node), SHUT_WR);
    signal(SIGPIPE, before);
    return sent ? json_loadf(node, 0, NULL) : NULL;
}

json_t *control_ask(json_t *request)
{
    json_t *result = NULL;
    FILE *node = connect_to_node();
    if (node) {
        json_t *reply = exchange(node, request);
        const char *error = json_string_value(json_object_get(reply, "error"));
        result = json_incref(json_object_get(reply, "result"));
        if (!result)
            text_complain("%s", error ? error : "the node gave no answer; see its log");
        json_decref(reply);
        fclose(node);
    }
    json_decref(request);
    return result;
}
