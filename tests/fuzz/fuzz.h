/* What every fuzz target gets, and what it provides. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Each target defines these. The first sets up what outlasts a run, and gives its seeds. */
void fuzz_start(void);
void fuzz_run(const uint8_t *input, size_t size);

void fuzz_seed(const void *input, size_t size);

#define require(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))
_Noreturn void fuzz_fail(const char *condition, const char *file, int line);

/* All that clock_gettime tells the code under test, so that a run can be repeated. */
extern uint64_t fuzz_now;

/* Most inputs are scripts of these. Each target has its own actions. */
struct step {
    uint8_t action, who;
    int16_t status;
    uint16_t request, buffer;
    uint32_t size, head_size;
    uint64_t value;
};

#define SEED(...) fuzz_seed((struct step[]){__VA_ARGS__}, sizeof((struct step[]){__VA_ARGS__}))

void fuzz_play(const uint8_t *input, size_t size, void (*act)(const struct step *));
/* Writes 1 to 8 bytes of the step's `value`, at its `size`. */
void fuzz_scribble(void *memory, size_t size, const struct step *step);
