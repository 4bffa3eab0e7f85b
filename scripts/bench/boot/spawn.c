/*
 * spawn PROGRAM OUTPUT COUNT
 *
 * Starts PROGRAM COUNT times, and prints the microseconds from each start until OUTPUT was read.
 * Making the pipe, and the program's exit, are not timed.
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

static double time_one_start(char *program, const char *expected)
{
    int ends[2];
    posix_spawn_file_actions_t actions;
    if (pipe2(ends, O_CLOEXEC) || posix_spawn_file_actions_init(&actions) ||
        posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO))
        err(1, "cannot make a pipe");

    struct timespec start, end;
    pid_t child;
    char output[64];
    clock_gettime(CLOCK_MONOTONIC, &start);
    errno = posix_spawn(&child, program, &actions, NULL, (char *[]){program, NULL}, (char *[]){0});
    if (errno)
        err(1, "cannot start %s", program);
    close(ends[1]);
    ssize_t size = read(ends[0], output, sizeof output);
    clock_gettime(CLOCK_MONOTONIC, &end);

    if (size != (ssize_t)strlen(expected) || memcmp(output, expected, size) != 0)
        errx(1, "wrong output from %s", program);
    waitpid(child, NULL, 0);
    close(ends[0]);
    posix_spawn_file_actions_destroy(&actions);
    return (end.tv_sec - start.tv_sec) * 1e6 + (end.tv_nsec - start.tv_nsec) / 1e3;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: spawn PROGRAM OUTPUT COUNT");
    for (long left = strtol(argv[3], NULL, 10); left > 0; left--)
        printf("%f\n", time_one_start(argv[1], argv[2]));
    return 0;
}
