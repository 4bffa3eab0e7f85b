/*
 * Rust. Cargo makes a static library of a package, in three jobs that languages/rust/cargo.sh runs.
 * The one that has the network and the user's registry settings runs nothing of the app's, and the
 * others can write nothing that it would obey.
 */
#include "app/files.h"
#include "app/language.h"
#include "app/text.h"
#include "app/words.h"
#include "host/host.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define OLDEST_MINOR 82 /* as rust-version in the crate's Cargo.toml */
#define REMEDY "install it with rustup, or 'apt install rustc-web cargo-web'"
#define MAX_WORDS 128
#define UNUSED_SECONDS (30L * 24 * 60 * 60)

/* What `prepare` has found, for `compile`. */
static char sysroot[PATH_MAX];
static char *cache;

/* A folder that a variable names, or else one in the home folder. NULL with neither. */
static char *user_folder(const char *variable, const char *in_home)
{
    const char *chosen = getenv(variable), *home = getenv("HOME");
    if (chosen && chosen[0] == '/')
        return host_format("%s", chosen);
    return home && home[0] == '/' ? host_format("%s/%s", home, in_home) : NULL;
}

static bool find_toolchain(const struct app *app, const struct app_function *function)
{
    if (*sysroot)
        return true;
    /* From the root, where rustup finds no app's rust-toolchain.toml. It would warn of a make's
     * jobs. */
    FILE *answer =
        popen("cd / && unset MAKEFLAGS MFLAGS && PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin && "
              "command -v rustc >/dev/null && root=$(rustc --print sysroot) && "
              "[ -x \"$root/bin/cargo\" ] && \"$root/bin/rustc\" -V && echo \"$root\"",
              "re");
    char root[PATH_MAX];
    int minor;
    bool found = answer && fscanf(answer, "rustc 1.%d%*[^\n] %4095[^\n]", &minor, root) == 2;
    if (answer)
        pclose(answer);
    if (found && minor < OLDEST_MINOR)
        return text_complain("%s/%s needs Rust 1.%d or later, not 1.%d; " REMEDY, app->name,
                             function->name, OLDEST_MINOR, minor);
    return (found && realpath(root, sysroot)) ||
           text_complain("%s/%s needs Rust, with rustc and cargo; " REMEDY, app->name,
                         function->name);
}

/* Marks `cache` as used, and removes those beside it that have not been for long. */
static void prune_caches(void)
{
    utimensat(AT_FDCWD, cache, NULL, 0);
    char *folder = host_format("%s", cache);
    DIR *listing = opendir(dirname(folder));
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        char *path = host_format("%s/%s", folder, entry->d_name);
        struct stat status;
        if (entry->d_name[0] != '.' && !lstat(path, &status) && S_ISDIR(status.st_mode) &&
            status.st_mtime < time(NULL) - UNUSED_SECONDS)
            files_remove_folder(path);
        free(path);
    }
    if (listing)
        closedir(listing);
    free(folder);
}

/* An app's code can write there, so each app has its own, by its name and its folder. */
static bool make_cache(const struct app *app)
{
    char *caches = user_folder("XDG_CACHE_HOME", ".cache");
    if (!caches)
        return text_complain("Cargo needs a folder for its cache; set HOME or XDG_CACHE_HOME");
    uint64_t hash[SHA256_DIGEST_LENGTH / sizeof(uint64_t)];
    SHA256((const unsigned char *)app->folder, strlen(app->folder), (unsigned char *)hash);
    free(cache);
    cache = host_format("%s/sure/cargo/%s-%016lx%016lx", caches, app->name, hash[0], hash[1]);
    free(caches);

    char *home = host_format("%s/home", cache), *target = host_format("%s/target", cache);
    int error = files_make_folder(home, 0700);
    error = error ? error : files_make_folder(target, 0700);
    free(home);
    free(target);
    if (!error)
        prune_caches();
    return !error || text_complain("cannot create %s: %s; set XDG_CACHE_HOME to another folder",
                                   cache, strerror(-error));
}

/* Shows FOLDER/NAME at `place`, or with NULL at its own path. */
static char **show(char **end, const char *how, const char *folder, const char *name,
                   const char *place)
{
    char *path = host_format("%s/%s", folder, name);
    end = APPEND(end, how, path, place ? place : path);
    free(path);
    return end;
}

/* Returns the end of the job's extras. */
static char **begin_job(struct job *job, const char *step, const struct app_function *function,
                        size_t source, struct compiler_options options)
{
    *job = (struct job){
        .name = function->name,
        .argv = host_calloc(MAX_WORDS, sizeof(char *)),
        .extras = host_calloc(MAX_WORDS, sizeof(char *)),
        .package = "bash",
    };
    char *script = language_file(&language_rust, "cargo.sh");
    char *archive = compiler_object_path(function, source, options);
    APPEND(job->argv, "/bin/bash", script, step, sysroot, function->sources[source], archive);
    free(script);
    free(archive);

    /* The toolchain's programs find their libraries through /proc/self/exe. */
    char **end = APPEND(job->extras, "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/cargo");
    if (!files_is_inside("/usr", sysroot))
        end = show(show(end, "--ro-bind", sysroot, "bin", NULL), "--ro-bind", sysroot, "lib", NULL);
    if (isatty(STDERR_FILENO))
        end = APPEND(end, "--setenv", "CARGO_TERM_COLOR", "always");
    /* Other languages may yet have to prepare, in a scratch folder that nobody has touched. */
    if (strcmp(step, "build") != 0)
        end = APPEND(end, "--tmpfs", options.sandbox->scratch);
    if (!strcmp(step, "fetch"))
        return show(end, "--bind", cache, "home", "/cargo/home");
    end = show(end, "--ro-bind", cache, "home", "/cargo/home");
    return show(end, "--bind", cache, "target", "/cargo/target");
}

static bool is_network_setting(const char *variable)
{
    static const char *const starts[] = {"CARGO_REGISTR", "CARGO_HTTP_", "CARGO_NET_",
                                         "SSL_CERT_",     "http_proxy=", "https_proxy=",
                                         "no_proxy=",     "all_proxy=",  NULL};
    const char *const *start = starts;
    while (*start && strncasecmp(variable, *start, strlen(*start)) != 0)
        start++;
    return *start;
}

/* They may hold tokens, which anyone could read on a command line. */
static bool write_network_settings(char *template)
{
    int file = mkstemp(template), error = file < 0 ? -errno : 0;
    for (char **variable = environ; !error && *variable; variable++)
        if (is_network_setting(*variable))
            error = host_write(file, *variable, strlen(*variable) + 1);
    if (file >= 0)
        close(file);
    return !error || text_complain("cannot write %s: %s", template, strerror(-error));
}

static char **show_network(char **end)
{
    static const char *const files[] = {"resolv.conf", "hosts", "nsswitch.conf", "ssl/certs"};
    static const char *const variables[] = {"SSL_CERT_FILE", "SSL_CERT_DIR", "CARGO_HTTP_CAINFO"};
    for (size_t i = 0; i < sizeof files / sizeof *files; i++)
        end = show(end, "--ro-bind-try", "/etc", files[i], NULL);
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        char *path = getenv(variables[i]) ? realpath(getenv(variables[i]), NULL) : NULL;
        char *place = host_format("/cargo/user/%s", variables[i]);
        if (path)
            end = APPEND(end, "--ro-bind", path, place);
        free(path);
        free(place);
    }
    return APPEND(end, "--share-net");
}

static bool fetch(const struct app *app, const struct app_function *function, size_t source,
                  struct compiler_options options)
{
    char *settings = host_format("%s/settings-XXXXXX", cache);
    char *home = user_folder("CARGO_HOME", ".cargo");
    bool ok = write_network_settings(settings);
    if (ok) {
        struct job *job = host_calloc(1, sizeof *job);
        char **end = show_network(begin_job(job, "fetch", function, source, options));
        end = APPEND(end, "--ro-bind", settings, "/cargo/user/environment");
        if (home) {
            end = show(end, "--ro-bind-try", home, "config", "/cargo/user/.cargo/config");
            end = show(end, "--ro-bind-try", home, "config.toml", "/cargo/user/.cargo/config.toml");
            show(end, "--ro-bind-try", home, "credentials.toml", "/cargo/home/credentials.toml");
        }
        ok = compiler_run(app, job, 1, options);
    }
    unlink(settings);
    free(settings);
    free(home);
    return ok;
}

static bool find_crates(const struct app *app, const struct app_function *function, size_t source,
                        struct compiler_options options)
{
    struct job job;
    begin_job(&job, "check", function, source, options);
    bool has_all = jobs_run(&job, 1, options.sandbox);
    words_free(job.argv);
    words_free(job.extras);
    return has_all || (job.failed && !job.blameless && fetch(app, function, source, options));
}

static bool prepare(const struct app *app, const struct app_function *function,
                    struct compiler_options options)
{
    bool ok = find_toolchain(app, function) && make_cache(app);
    for (size_t i = 0; ok && i < function->source_count; i++)
        if (language_of_source(function->sources[i]) == &language_rust)
            ok = find_crates(app, function, i, options);
    return ok;
}

static struct job compile(const struct app_function *function, size_t source,
                          struct compiler_options options)
{
    struct job job;
    begin_job(&job, "build", function, source, options);
    return job;
}

static char **link_with(char **end, const struct app_function *function,
                        struct compiler_options options)
{
    (void)function, (void)options;
    /* The crate's lookups.rs says why these two are wrapped. */
    return APPEND(end, "-Wl,--gc-sections,--wrap=getaddrinfo,--wrap=getpwuid_r");
}

/* For editors, and for Cargo run by hand. A build does without it. */
static bool link_crate(const char *folder)
{
    char *crate = language_file(&language_rust, "sure"), *path = host_format("%s/.sure", folder);
    bool ok = !symlink(crate, path) || text_complain("cannot write %s: %s", path, strerror(errno));
    free(crate);
    free(path);
    return ok;
}

const struct language language_rust = {
    .name = "rust",
    .sources = (const char *const[]){"Cargo.toml", NULL},
    .prepare = prepare,
    .compile = compile,
    .link = link_with,
    .finish_template = link_crate,
};
