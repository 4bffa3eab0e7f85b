#include "cli/control.h"

#include "app/text.h"
#include "cli/state.h"
#include "host/host.h"
#include "node/node.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

/* Returns a socket or -errno. */
static int dial(void)
{
    int state = open(state_path(), O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (state < 0)
        return -errno;
    struct sockaddr_un address = host_socket_address(state, NODE_CONTROL_SOCKET);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    int result = fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) ? -errno : fd;
    if (result < 0 && fd >= 0)
        close(fd);
    close(state);
    return result;
}

bool control_is_there(void)
{
    int fd = dial();
    errno = -fd;
    return fd >= 0 && !close(fd);
}

bool control_check(void)
{
    return control_is_there() || state_fail_to_connect(errno);
}

static FILE *connect_to_node(void)
{
    int fd = dial();
    FILE *stream = fd < 0 ? NULL : fdopen(fd, "r+");
    if (!stream)
        state_fail_to_connect(fd < 0 ? -fd : errno);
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
        const char *said = json_string_value(json_object_get(reply, "said"));
        result = json_incref(json_object_get(reply, "result"));
        if (said)
            fputs(said, stderr);
        else if (!result)
            text_complain("the node gave no answer; see its log");
        json_decref(reply);
        fclose(node);
    }
    json_decref(request);
    return result;
}
