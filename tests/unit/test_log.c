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

#include "app/files.h"
#include "log/log.h"

#define TOKEN "hunter2-hunter3"
#define KEY_LINE "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC"
#define KEY "-----BEGIN KEY-----\r\n" KEY_LINE "\r\nAb==\r\n-----END KEY-----"

static struct log own;
static struct rate rate;
static struct log_stream first, second;
static FILE *real_stderr;
static char *output;
static size_t output_size;

static void begin(char *const *secrets, size_t count)
{
    rate = (struct rate){0};
    log_open(&own, "a", "f", &rate);
    log_hide(&own, secrets, count);
    log_stream_open(&first, &own);
    log_stream_open(&second, &own);
    free(output);
    real_stderr = stderr;
    stderr = open_memstream(&output, &output_size);
}

static void begin_as_usual(void)
{
    begin((char *[]){"token=" TOKEN, "key=" KEY "\r\n", "empty=", "blank= \n"}, 4);
}

static const char *end(void)
{
    log_flush(&first);
    log_flush(&second);
    log_close(&own);
    fclose(stderr);
    stderr = real_stderr;
    return output;
}

static void print(struct log_stream *stream, const char *text)
{
    log_write(stream, text, strlen(text));
}

static void instances_keep_their_lines_apart(void **state)
{
    (void)state;
    begin_as_usual();
    print(&first, "one hunter2");
    print(&second, "two\n");
    print(&first, "-hunter3 three\n");
    assert_string_equal(end(), "a/f: two\na/f: one [secret] three\n");
}

static void a_secret_is_hidden_wherever_it_is_split(void **state)
{
    (void)state;
    static const char text[] = "x" TOKEN " hunter\n" KEY "\ngot " KEY_LINE "\n";
    for (size_t cut = 0; cut < sizeof text; cut++) {
        begin_as_usual();
        log_write(&first, text, cut);
        print(&first, text + cut);
        assert_string_equal(end(), "a/f: x[secret] hunter\na/f: [secret]\na/f: got [secret]\n");
    }
}

static void neither_a_pause_nor_a_death_shows_half_a_secret(void **state)
{
    (void)state;
    begin_as_usual();
    print(&first, "slow hunter2-");
    ev_run(EV_DEFAULT, 0);
    print(&first, "hunter3\ndying hunter2-hun");
    assert_string_equal(end(), "a/f: slow \na/f: [secret]\na/f: dying [secret]\n");
}

static void the_line_limit_splits_no_secret(void **state)
{
    (void)state;
    begin_as_usual();
    for (int i = 0; i < 4090; i++)
        print(&first, ".");
    print(&first, TOKEN "\n");
    assert_string_equal(strrchr(end(), '.'), ".[secre\na/f: t]\n");
}

static void dropped_lines_leave_no_end_of_a_secret(void **state)
{
    (void)state;
    begin_as_usual();
    rate_charge(&rate, 100 * SURE_SECOND);
    print(&first, "lost\n-----BEGIN KEY-----\r\n" KEY_LINE "\r\n");
    log_note(&own, "is heard");
    rate = (struct rate){0};
    print(&first, "Ab==\r\n-----END KEY-----\n");
    const char *text = end();
    assert_ptr_equal(strstr(text, "sure: a/f is heard\na/f: [secret]\n"), text);
    assert_non_null(strstr(text, "; 1 lines were dropped\n"));
}

static void the_agents_own_lines_hide_secrets_too(void **state)
{
    (void)state;
    begin_as_usual();
    log_note(&own, "stopped: %s\n!", TOKEN);
    log_print(&own, "%s", TOKEN);
    assert_string_equal(end(), "sure: a/f stopped: [secret]\\u000a!\na/f: [secret]\n");
}

static void fill_at_random(char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        text[i] = "abc"[random() % 3];
    text[length] = '\0';
}

/* What shows must be, in order, among the bytes that a plain search finds in no secret. */
static void overlapping_secrets_show_none_of_their_bytes(void **state)
{
    (void)state;
    for (int round = 0; round < 5000; round++) {
        char entries[3][10] = {"a=", "b=", "c="}, text[41], allowed[41];
        fill_at_random(text, sizeof text - 1);
        memcpy(allowed, text, sizeof text);
        for (size_t i = 0; i < 3; i++) {
            char *secret = entries[i] + 2;
            fill_at_random(secret, 2 + random() % 6);
            for (const char *at = text; (at = strstr(at, secret)); at++)
                memset(allowed + (at - text), '#', strlen(secret));
        }
        begin((char *[]){entries[0], entries[1], entries[2]}, 3);
        print(&first, text);
        const char *shown = end() + strlen("a/f: "), *rest = allowed;
        assert_int_equal(!strstr(shown, REDACTOR_MARK), !strchr(allowed, '#'));
        while (*shown != '\n') {
            bool is_mark = *shown == '[';
            assert_non_null(rest = strchr(rest, is_mark ? '#' : *shown));
            rest++;
            shown += is_mark ? strlen(REDACTOR_MARK) : 1;
        }
    }
}

static void a_purge_is_final_for_those_who_wrote_before(void **state)
{
    (void)state;
    char path[] = "/tmp/sure-log-XXXXXX", text[128] = "";
    int folder = open(mkdtemp(path), O_RDONLY);
    assert_true(log_file_start(folder));
    struct log_file *old = log_file_open("a"), *gone = log_file_open("b");
    log_file_append(old, "a/f: before", 11);
    log_file_append(gone, "b/f: before", 11);
    while (!log_file_exists("b"))
        usleep(1000);
    assert_int_equal(linkat(folder, "logs/b.log", folder, "logs/b.log.1", 0), 0);
    log_file_purge("a");
    log_file_purge("b");
    struct log_file *new = log_file_open("a");
    log_file_append(new, "a/f: new", 8);
    log_file_append(old, "a/f: late", 9);
    log_file_append(gone, "b/f: late", 9);
    log_file_close(old);
    log_file_close(gone);
    log_file_close(new);
    log_file_stop();

    assert_true(read(openat(folder, "logs/a.log", O_RDONLY), text, sizeof text - 1) > 0);
    assert_string_equal(strchr(text, ' '), " a/f: new\n");
    assert_int_equal(faccessat(folder, "logs/b.log", F_OK, 0), -1);
    assert_int_equal(faccessat(folder, "logs/b.log.1", F_OK, 0), -1);
    files_remove_folder(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(instances_keep_their_lines_apart),
        cmocka_unit_test(a_secret_is_hidden_wherever_it_is_split),
        cmocka_unit_test(neither_a_pause_nor_a_death_shows_half_a_secret),
        cmocka_unit_test(the_line_limit_splits_no_secret),
        cmocka_unit_test(dropped_lines_leave_no_end_of_a_secret),
        cmocka_unit_test(the_agents_own_lines_hide_secrets_too),
        cmocka_unit_test(overlapping_secrets_show_none_of_their_bytes),
        cmocka_unit_test(a_purge_is_final_for_those_who_wrote_before),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
