/* Joins a target to libFuzzer. Seeds go into the folder that FUZZ_CORPUS names, if any. */
#include "fuzz.h"

#include "abi/bounds.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size);
int __wrap_clock_gettime(clockid_t clock, struct timespec *time);

uint64_t fuzz_now = SURE_SECOND;

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
    (void)clock;
    *time = (struct timespec){fuzz_now / SURE_SECOND, fuzz_now % SURE_SECOND};
    return 0;
}

void fuzz_fail(const char *condition, const char *file, int line)
{
    dprintf(STDERR_FILENO, "%s:%d: not true: %s\n", file, line, condition);
    abort();
}

void fuzz_seed(const void *input, size_t size)
{
    static int count;
    const char *folder = getenv("FUZZ_CORPUS");
    if (!folder)
        return;
    char path[4096];
    snprintf(path, sizeof path, "%s/seed-%d", folder, count++);
    FILE *file = fopen(path, "wb");
    require(file && fwrite(input, size, 1, file) == 1 && fclose(file) == 0);
}

void fuzz_play(const uint8_t *input, size_t size, void (*act)(const struct step *))
{
    for (size_t i = 0; i < size / sizeof(struct step); i++)
        act((const struct step *)input + i);
}

void fuzz_scribble(void *memory, size_t size, const struct step *step)
{
    size_t length = sizeof step->value - step->status % sizeof step->value;
    memcpy((char *)memory + step->size % (size - length + 1), &step->value, length);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    fuzz_start();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size)
{
    fuzz_run(input, size);
    return 0;
}
