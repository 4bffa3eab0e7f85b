/* sure doctor */
#include "app/files.h"
#include "app/jobs.h"
#include "app/text.h"
#include "cli/command.h"
#include "cli/doctor_checks.h"
#include "host/host.h"

#include <err.h>
#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define NAME_WIDTH 17
#define STATUS_WIDTH 9

static bool as_json;

/* Closes the file, and returns its lines as one, without the name of the program that spoke. */
static json_t *take_text(int file)
{
    char *text = NULL, *line = NULL;
    size_t size, room = 0;
    FILE *input = fdopen(file, "r"), *output = open_memstream(&text, &size);
    if (!input || !output)
        errx(EXIT_FAILURE, "out of memory");
    rewind(input);
    for (const char *gap = ""; getline(&line, &room, input) > 0; gap = "; ") {
        const char *start = line, *after_name = line + strspn(line, TEXT_LOWER "-");
        if (!strncmp(line, "sure", strlen("sure")) && !strncmp(after_name, ": ", 2))
            start = after_name + 2;
        fputs(gap, output);
        text_print_escaped(output, start, strcspn(start, "\n"));
    }
    fclose(input);
    fclose(output);
    json_t *result = json_string(text);
    free(line);
    free(text);
    return result;
}

/* The node's probes explain themselves on standard error, and some leave things open. */
static json_t *perform(const struct doctor_check *check, const char *scratch, const sigset_t *mask,
                       bool *ok)
{
    int found = memfd_create("found", MFD_CLOEXEC), advice = memfd_create("advice", MFD_CLOEXEC);
    fflush(stdout);
    pid_t pid = found < 0 || advice < 0 ? -1 : fork();
    if (!pid) {
        sigprocmask(SIG_SETMASK, mask, NULL);
        exit(dup2(found, STDOUT_FILENO) < 0 || dup2(advice, STDERR_FILENO) < 0 ||
             !check->run(scratch));
    }
    int status = 0;
    if (pid < 0 || waitpid(pid, &status, 0) < 0) {
        *ok = false;
        json_t *row = json_pack("{ss sb ss so}", "name", check->name, "ok", false, "found",
                                "not checked", "advice", json_string(strerror(errno)));
        close(found);
        close(advice);
        return row;
    }
    *ok = !status;
    return json_pack("{ss sb so so}", "name", check->name, "ok", *ok, "found", take_text(found),
                     "advice", take_text(advice));
}

static void print_row(const json_t *row)
{
    const char *advice = json_string_value(json_object_get(row, "advice"));
    printf("%-*s%-*s%s\n", NAME_WIDTH, json_string_value(json_object_get(row, "name")),
           STATUS_WIDTH, json_is_true(json_object_get(row, "ok")) ? "ok" : "missing",
           json_string_value(json_object_get(row, "found")));
    if (*advice)
        printf("%*s-> %s\n", NAME_WIDTH + STATUS_WIDTH, "", advice);
}

/* Returns whether `sure up` has what it needs. */
static bool perform_all(json_t *rows, const char *scratch, const sigset_t *mask)
{
    bool has_required = true, has_vmm = false;
    for (const struct doctor_check *check = doctor_checks; check->name; check++) {
        bool ok;
        json_t *row = perform(check, scratch, mask, &ok);
        has_required &= ok || check->need != DOCTOR_REQUIRED;
        has_vmm |= ok && check->need == DOCTOR_ONE_OF_VMMS;
        if (!as_json)
            print_row(row);
        json_array_append_new(rows, row);
    }
    return has_required && has_vmm;
}

/* As the sandbox wants it: absolute, with no symlinks. */
static char *make_scratch(void)
{
    const char *chosen = getenv("TMPDIR"), *parent = chosen && *chosen ? chosen : "/tmp";
    char *pattern = host_format("%s/sure-doctor-XXXXXX", parent);
    char *scratch = mkdtemp(pattern) ? realpath(pattern, NULL) : NULL;
    if (!scratch)
        text_complain("cannot make a folder in %s: %s; set TMPDIR", parent, strerror(errno));
    free(pattern);
    return scratch;
}

static int run(struct words operands)
{
    (void)operands;
    sigset_t before;
    jobs_hold_signals(&before);
    char *scratch = make_scratch();
    if (!scratch)
        return EXIT_FAILURE;
    json_t *rows = json_array();
    bool is_ready = perform_all(rows, scratch, &before);
    files_remove_folder(scratch);
    free(scratch);
    sigprocmask(SIG_SETMASK, &before, NULL);

    if (as_json) {
        json_dumpf(rows, stdout, JSON_INDENT(2));
        putchar('\n');
    } else if (is_ready) {
        puts("\nThis machine can build and run apps.");
    }
    json_decref(rows);
    fflush(stdout);
    if (!is_ready)
        text_complain("`sure up` needs user-namespaces, compiler, state, and kvm or qemu; get "
                      "those that are missing");
    return is_ready ? EXIT_SUCCESS : EXIT_FAILURE;
}

static const struct command_option options[] = {
    {"json", NULL, "print an array of objects instead of a table", .flag = &as_json},
    {0},
};

const struct command command_doctor = {
    .name = "doctor",
    .operands = "",
    .summary = "Say what this machine gives, and how to get the rest",
    .options = options,
    .run = run,
};
