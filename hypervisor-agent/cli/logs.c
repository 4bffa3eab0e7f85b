/* sure logs. It reads the node's files, so it needs no node, but for a cluster's. */
#include "abi/bounds.h"
#include "app/name.h"
#include "app/text.h"
#include "cli/command.h"
#include "cli/log_merge.h"
#include "cli/state.h"
#include "host/host.h"
#include "log/log_file.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#define CLUSTER_LOOK_MS 250
#define FIRST_WINDOW (16 * SURE_KIB) /* at the end of a log, where --tail looks first */

static bool follows;
static const char *tail;

struct reader {
    const char *app, *function; /* the function may be NULL */
    char *folder, *newer, *older;
    size_t to_skip;
};

/* NULL if it does not exist. */
static FILE *open_part(const char *path)
{
    FILE *part = fopen(path, "re");
    if (!part && errno != ENOENT)
        err(EXIT_FAILURE, "cannot read %s, so check --state and run as the node's user", path);
    return part;
}

static void close_part(FILE *part)
{
    if (part)
        fclose(part);
}

static bool is_at(FILE *part, const char *path)
{
    struct stat held, named;
    return part && !fstat(fileno(part), &held) && !stat(path, &named) &&
           held.st_ino == named.st_ino;
}

/* Both halves as they were at one moment, though the node may rotate them at any. */
static void open_parts(const struct reader *reader, FILE **older, FILE **newer)
{
    for (;;) {
        *older = open_part(reader->older);
        *newer = open_part(reader->newer);
        if (*older ? is_at(*older, reader->older) : access(reader->older, F_OK) != 0)
            return;
        close_part(*older);
        close_part(*newer);
    }
}

/* A line that names no function is about all of them. */
static bool is_wanted(const struct reader *reader, const char *line)
{
    const char *name = strchr(line, ' ');
    if (!reader->function || !name)
        return true;
    name += 1 + strcspn(name + 1, "/ ");
    size_t length = strlen(reader->function);
    return *name != '/' ||
           (!strncmp(name + 1, reader->function, length) && strchr(": ", name[1 + length]));
}

/* The next wanted line, without its newline. One that is still being written is left for later. */
static const char *next_line(const struct reader *reader, FILE *part, size_t *size)
{
    static char *line;
    static size_t room;
    if (!part)
        return NULL;
    clearerr(part);
    for (ssize_t length; (length = getline(&line, &room, part)) > 0;) {
        if (line[length - 1] != '\n') {
            fseeko(part, -length, SEEK_CUR);
            return NULL;
        }
        *size = length - 1;
        if (is_wanted(reader, line))
            return line;
    }
    if (ferror(part))
        err(EXIT_FAILURE, "cannot read the log of %s in %s", reader->app, reader->folder);
    return NULL;
}

/* Goes to a line from which on a part has `wanted` lines, if it can. Returns how many it has. */
static size_t seek_tail(const struct reader *reader, FILE *part, size_t wanted)
{
    if (!part || fseeko(part, 0, SEEK_END))
        return 0;
    for (off_t end = ftello(part), window = FIRST_WINDOW;; window *= 4) {
        bool is_whole = window >= end;
        fseeko(part, is_whole ? 0 : end - window, SEEK_SET);
        for (int byte = 0; !is_whole && byte != '\n' && byte != EOF;)
            byte = getc(part);
        off_t start = ftello(part);
        size_t count = 0, size;
        while (next_line(reader, part, &size))
            count++;
        fseeko(part, start, SEEK_SET);
        if (is_whole || (count && count >= wanted))
            return count;
    }
}

static void skip_to_tail(struct reader *reader, FILE *older, FILE *newer)
{
    size_t wanted = strtoul(tail, NULL, 10), count = seek_tail(reader, newer, wanted);
    count += seek_tail(reader, older, wanted - sure_min(wanted, count));
    reader->to_skip = count - sure_min(count, wanted);
}

static void print_lines(struct reader *reader, FILE *part)
{
    size_t size;
    for (const char *line; (line = next_line(reader, part, &size));) {
        if (reader->to_skip) {
            reader->to_skip--;
            continue;
        }
        text_print_escaped(stdout, line, size); /* the node has, but a file may be damaged */
        putchar('\n');
    }
}

/* Prints what is new since `last` was read. Returns the part that it has read last now. */
static FILE *catch_up(struct reader *reader, FILE *last)
{
    FILE *older, *newer;
    open_parts(reader, &older, &newer);
    FILE *parts[] = {older, newer};
    struct stat held = {0}, other;
    if (last)
        fstat(fileno(last), &held);
    size_t first_unread = 0;
    for (size_t i = 0; i < 2; i++)
        if (last && parts[i] && !fstat(fileno(parts[i]), &other) && other.st_ino == held.st_ino)
            first_unread = i + 1;
    if (last && held.st_size < ftello(last)) /* someone has emptied it */
        rewind(last);

    print_lines(reader, last);
    for (size_t i = 0; i < 2; i++) {
        if (i < first_unread || !parts[i]) {
            close_part(parts[i]);
            continue;
        }
        print_lines(reader, parts[i]);
        close_part(last);
        last = parts[i];
    }
    return last;
}

/* Returns false once nobody reads our output. */
static bool await_change(int changes)
{
    struct pollfd fds[] = {{changes, POLLIN, 0}, {STDOUT_FILENO, 0, 0}};
    char events[64 * SURE_KIB];
    return !fflush(stdout) && poll(fds, 2, -1) > 0 && !fds[1].revents &&
           read(changes, events, sizeof events) > 0;
}

static void follow(struct reader *reader, FILE *last)
{
    /* The folder of logs may be yet to come, or be removed and come again. */
    int changes = inotify_init1(IN_CLOEXEC);
    bool watches = changes >= 0 && inotify_add_watch(changes, state_path(), IN_CREATE) >= 0;
    do {
        if (!watches ||
            (inotify_add_watch(changes, reader->folder, IN_MODIFY) < 0 && errno != ENOENT))
            err(EXIT_FAILURE, "cannot watch %s, so check --state and the sysctls fs.inotify.*",
                reader->folder);
        last = catch_up(reader, last);
    } while (await_change(changes));
    close_part(last);
}

static int show(struct reader *reader)
{
    FILE *older, *newer;
    open_parts(reader, &older, &newer);
    if (!older && !newer) {
        text_complain("%s has no log in %s%s", reader->app, state_path(),
                      follows ? " yet" : "; check its name and --state");
        if (!follows)
            return EXIT_FAILURE;
    }
    if (tail)
        skip_to_tail(reader, older, newer);
    print_lines(reader, older);
    print_lines(reader, newer);
    close_part(newer ? older : NULL);
    if (follows)
        follow(reader, newer ? newer : older);
    else
        close_part(newer ? newer : older);
    return EXIT_SUCCESS;
}

static int show_cluster(struct reader *reader)
{
    for (bool is_first = true;; is_first = false) {
        FILE *lines = log_merge_next(reader->app);
        if (tail && is_first)
            skip_to_tail(reader, NULL, lines);
        print_lines(reader, lines);
        fclose(lines);
        if (!follows || fflush(stdout) ||
            poll(&(struct pollfd){STDOUT_FILENO, 0, 0}, 1, CLUSTER_LOOK_MS))
            return EXIT_SUCCESS;
    }
}

static int run(struct words operands)
{
    char *function = strdupa(operands.items[0]);
    const char *app = strsep(&function, "/");
    if (!name_check(&name_of_app, "app", app) ||
        (function && !name_check(&name_of_function, "function", function)))
        return COMMAND_EXIT_USAGE;
    if (tail && !text_made_of(tail, TEXT_DIGITS)) {
        text_complain("--tail " TEXT_QUOTED " is not a number of lines; write it like 100", tail);
        return COMMAND_EXIT_USAGE;
    }
    struct reader reader = {.app = app, .function = function};
    reader.folder = host_format("%s/" LOG_FOLDER, state_path());
    reader.newer = host_format("%s/%s" LOG_NEWER, reader.folder, app);
    reader.older = host_format("%s/%s" LOG_OLDER, reader.folder, app);
    int status = log_merge_is_needed() ? show_cluster(&reader) : show(&reader);
    free(reader.folder);
    free(reader.newer);
    free(reader.older);
    return status;
}

static const struct command_option options[] = {
    {"follow", NULL, "go on printing lines as they come", .flag = &follows, .letter = 'f'},
    {"tail", "COUNT", "start with only the last COUNT lines", .text = &tail, .letter = 'n'},
    {0},
};

const struct command command_logs = {
    .name = "logs",
    .operands = "APP[/FUNCTION]",
    .summary = "Show what functions have printed, and why they crashed",
    .min_operands = 1,
    .max_operands = 1,
    .options = options,
    .run = run,
};
