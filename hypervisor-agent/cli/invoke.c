/* sure invoke */
#include "abi/bounds.h"
#include "app/files.h"
#include "app/name.h"
#include "app/text.h"
#include "cli/command.h"
#include "cli/request.h"
#include "host/host.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define HTTP_TOKEN TEXT_UPPER TEXT_LOWER TEXT_DIGITS "!#$%&'*+-.^_`|~"

static struct request request = {.path = "/"};
static const char *data;

static bool check_header(const char *header)
{
    static const char *const reserved[] = {"Host:", "Content-Length:", "Transfer-Encoding:"};
    size_t length = strspn(header, HTTP_TOKEN);
    if (!length || header[length] != ':' || text_has_control(header))
        return text_complain(TEXT_QUOTED " is not a header; write 'NAME: VALUE' on one line",
                             header);
    for (size_t i = 0; i < sizeof reserved / sizeof *reserved; i++)
        if (!strncasecmp(header, reserved[i], length + 1))
            return text_complain("invoke sets the header '%s' itself; leave it out", reserved[i]);
    return true;
}

static bool check_request(void)
{
    if (request.path[0] != '/' && request.path[0] != '?')
        return text_complain(TEXT_QUOTED
                             " is not a path; start it with '/', or send it as the body "
                             "with --data",
                             request.path);
    if (request.method && !text_made_of(request.method, TEXT_UPPER "-"))
        return text_complain(TEXT_QUOTED " is not a method; write it in capitals, like PUT",
                             request.method);
    for (size_t i = 0; i < request.headers.count; i++)
        if (!check_header(request.headers.items[i]))
            return false;
    return true;
}

static bool read_body(const char *path)
{
    bool piped = !strcmp(path, "-");
    int fd = piped ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    int error = fd < 0 ? -errno : files_read(fd, SURE_MAX_BODY, &request.body, &request.body_size);
    if (!piped && fd >= 0)
        close(fd);
    if (error == -EFBIG)
        return text_complain("the body is too large; send at most %luMiB",
                             SURE_MAX_BODY / SURE_MIB);
    return !error || text_complain("cannot read the body from %s: %s",
                                   piped ? "standard input" : path, strerror(-error));
}

static bool load_body(void)
{
    if (data && data[0] == '@')
        return read_body(data + 1);
    if (data) {
        request.body = host_format("%s", data);
        request.body_size = strlen(data);
        return true;
    }
    struct stat input;
    if (fstat(STDIN_FILENO, &input) || !(S_ISFIFO(input.st_mode) || S_ISREG(input.st_mode)))
        return true;
    bool ok = read_body("-");
    /* Scripts often leave an empty pipe there, and mean a GET. */
    if (!request.body_size) {
        free(request.body);
        request.body = NULL;
    }
    return ok;
}

static int run(struct words operands)
{
    if (operands.count > 1)
        request.path = operands.items[1];
    if (!name_split(operands.items[0], &request.app, &request.function) || !check_request())
        return COMMAND_EXIT_USAGE;
    return load_body() && request_send(&request) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static const struct command_option options[] = {
    {"data", "TEXT|@FILE|@-", "the body (default: standard input, if a pipe or a file)",
     .text = &data},
    {"method", "METHOD", "default POST with a body, else GET", .text = &request.method},
    {"header", "'NAME: VALUE'", "add a header; may be repeated", .list = &request.headers},
    {0},
};

const struct command command_invoke = {
    .name = "invoke",
    .operands = "APP/FUNCTION [PATH]",
    .summary = "Send a request to a function and print its reply",
    .min_operands = 1,
    .max_operands = 2,
    .options = options,
    .run = run,
};
