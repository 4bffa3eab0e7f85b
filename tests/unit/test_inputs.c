/* A tenant writes the lists of a job's inputs, so the build's cache does only so much for them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "abi/bounds.h"
#include "app/inputs.h"

static char folder[] = "/tmp/sure-inputs-XXXXXX";
static struct inputs inputs;
static EVP_MD_CTX *sum;

static int make_source(void **state)
{
    (void)state;
    int fd = mkdtemp(folder) && !chdir(folder) ? creat("source", 0600) : -1;
    return fd < 0 || ftruncate(fd, SURE_MIB) || close(fd);
}

static int remove_source(void **state)
{
    (void)state;
    return unlink("source") || rmdir(folder);
}

static int open_inputs(void **state)
{
    (void)state;
    static const struct sandbox sandbox = {.app = folder};
    inputs_open(&inputs, &sandbox);
    sum = digest_begin();
    return 0;
}

static int close_inputs(void **state)
{
    (void)state;
    digest_end(sum);
    inputs_close(&inputs);
    return 0;
}

/* Each number spells the one file's name in its own way. */
static bool add_source(unsigned number)
{
    char path[128], *end = path;
    for (; number; number /= 2)
        end = stpcpy(end, number % 2 ? ".//" : "./");
    stpcpy(end, "source");
    return inputs_add(&inputs, sum, path);
}

static void it_looks_at_only_so_many_paths(void **state)
{
    (void)state;
    for (unsigned i = 1; i < 200000; i++) {
        char missing[16];
        snprintf(missing, sizeof missing, "%u", i);
        assert_false(inputs_add(&inputs, sum, missing));
    }
    assert_true(add_source(0));
    assert_false(add_source(1));
    assert_true(add_source(0)); /* which it remembers */
}

static void it_reads_only_so_many_bytes(void **state)
{
    (void)state;
    enum { FITTING = SURE_GIB / SURE_MIB };
    for (unsigned i = 0; i < FITTING; i++)
        assert_true(add_source(i));
    assert_false(add_source(FITTING));
    assert_true(add_source(0));
}

#define OPENED(test) cmocka_unit_test_setup_teardown(test, open_inputs, close_inputs)

int main(void)
{
    const struct CMUnitTest tests[] = {
        OPENED(it_looks_at_only_so_many_paths),
        OPENED(it_reads_only_so_many_bytes),
    };
    return cmocka_run_group_tests(tests, make_source, remove_source);
}
