/* The values that a manifest yields. tests/e2e/test_manifest.py covers the errors. */
#include "abi/bounds.h"
#include "app/files.h"
#include "app/manifest.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

static char folder[] = "/tmp/sure-manifest-XXXXXX";
static struct app app;

static void write_file(const char *name, const char *text)
{
    FILE *file = fopen(name, "w");
    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

/* Loads an app whose first function has these keys beside its source. */
static const struct app_function *load(const char *keys)
{
    char text[256];
    snprintf(text, sizeof text,
             "{app: shop, functions: {a: {source: f.c, %s}, b: {source: f.c}, c: {source: f.c}}}",
             keys);
    write_file("f.c", "");
    write_file(MANIFEST_FILE, text);
    manifest_free(&app);
    assert_true(manifest_load(&app, "."));
    return &app.functions[0];
}

static void defaults(void **state)
{
    (void)state;
    const struct app_function *function = load("");
    assert_string_equal(app.name, "shop");
    assert_int_equal(app.function_count, 3);
    assert_string_equal(function->name, "a");
    assert_string_equal(function->sources[0], "f.c");
    assert_null(function->route);
    assert_int_equal(function->call_count + function->env_count, 0);
    assert_int_equal(function->timeout, 30 * SURE_SECOND);
    assert_int_equal(function->memory, 128 * SURE_MIB);
    assert_int_equal(function->max_body, 32 * SURE_MIB);
    assert_int_equal(function->concurrency, 128);
}

static void quantities(void **state)
{
    (void)state;
    assert_int_equal(load("timeout: 250ms")->timeout, 250 * SURE_MS);
    assert_int_equal(load("timeout: 0.001s")->timeout, SURE_MS);
    assert_int_equal(load("timeout: 1.5 m")->timeout, 90 * SURE_SECOND);
    assert_int_equal(load("timeout: 2h")->timeout, 7200 * SURE_SECOND);
    assert_int_equal(load("memory: 4.5GiB")->memory, 4608 * SURE_MIB);
    assert_int_equal(load("max_body: 3 KiB")->max_body, 3072);
    assert_int_equal(load("max_body: 100B")->max_body, 100);
    assert_int_equal(load("max_body: 0")->max_body, 0);
    assert_int_equal(load("concurrency: 010")->concurrency, 10);
}

static void routes_lose_a_trailing_slash(void **state)
{
    (void)state;
    assert_string_equal(load("route: /")->route, "/");
    assert_string_equal(load("route: /a/b/")->route, "/a/b");
    assert_string_equal(load("route: /.well-known/...")->route, "/.well-known/...");
}

static void calls_become_indexes(void **state)
{
    (void)state;
    const struct app_function *function = load("calls: [c, shop/a, shop/c]");
    assert_int_equal(function->call_count, 2);
    assert_int_equal(function->calls[0], 2);
    assert_int_equal(function->calls[1], 0);
}

static int enter_folder(void **state)
{
    (void)state;
    return !mkdtemp(folder) || chdir(folder);
}

static int remove_folder(void **state)
{
    (void)state;
    manifest_free(&app);
    return files_remove_folder(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(defaults),
        cmocka_unit_test(quantities),
        cmocka_unit_test(routes_lose_a_trailing_slash),
        cmocka_unit_test(calls_become_indexes),
    };
    return cmocka_run_group_tests(tests, enter_folder, remove_folder);
}
