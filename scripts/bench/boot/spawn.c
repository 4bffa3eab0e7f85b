/*
 * spawn PROGRAM OUTPUT ROUNDS AT_ONCE PAUSE_US
 *
 * In each round, pauses, starts PROGRAM that many times, and prints the microseconds until OUTPUT
 * was read from them all. Making the pipe, and the programs' exits, are not timed.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double time_starts(char *program, const char *expected, long count)
{
    int ends[2];
    posix_spawn_file_actions_t actions;
    if (pipe2(ends, O_CLOEXEC) || posix_spawn_file_actions_init(&actions) ||
        posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO))
        err(1, "cannot make a pipe");

    struct timespec start, end;
    char output[64];
    size_t size = strnlen(expected, sizeof output);
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long i = 0; i < count; i++) {
        pid_t child;
        errno =
            posix_spawn(&child, program, &actions, NULL, (char *[]){program, NULL}, (char *[]){0});
        if (errno)
            err(1, "cannot start %s", program);
    }
    close(ends[1]);
    for (long i = 0; i < count; i++)
        if (read(ends[0], output, size) != (ssize_t)size || memcmp(output, expected, size) != 0)
            errx(1, "wrong output from %s", program);
    clock_gettime(CLOCK_MONOTONIC, &end);

    while (wait(NULL) > 0)
        continue;
    close(ends[0]);
    posix_spawn_file_actions_destroy(&actions);
    return (end.tv_sec - start.tv_sec) * 1e6 + (end.tv_nsec - start.tv_nsec) / 1e3;
}

int main(int argc, char **argv)
{
    if (argc != 6)
        errx(2, "usage: spawn PROGRAM OUTPUT ROUNDS AT_ONCE PAUSE_US");
    long at_once = strtol(argv[4], NULL, 10), pause = strtol(argv[5], NULL, 10);
    for (long left = strtol(argv[3], NULL, 10); left > 0; left--) {
        if (pause)
            usleep(pause);
        printf("%f\n", time_starts(argv[1], argv[2], at_once));
    }
    return 0;
}
