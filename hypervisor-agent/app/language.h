/*
 * The languages that sources may be in. Each has a file language_NAME.c here, and a folder
 * lib-sure/languages/NAME that is installed as languages/NAME. `sure new` copies its template/.
 *
 * A build takes each step for all of an app's functions before the next. A step may be NULL.
 */
#pragma once

#include "app/compiler.h"

struct language {
    const char *name;
    /* Its sources: by an ending such as ".c", or by a whole file name. Ends in NULL. */
    const char *const *sources;
    /* Whether `prepare` or `gather` writes compiler_bundle_path, in place of the build. */
    bool makes_bundle;

    /*
     * Names a toolchain that is missing, and fetches. No job has run yet, so nothing in the scratch
     * folder is a tenant's.
     */
    bool (*prepare)(const struct app *, const struct app_function *, struct compiler_options);
    /* May run jobs of its own, with compiler_run. The scratch folder is the tenant's by now. */
    bool (*gather)(const struct app *, const struct app_function *, struct compiler_options);
    /* Leaves an object or an archive at compiler_object_path. */
    struct job (*compile)(const struct app_function *, size_t source, struct compiler_options);
    /* Appends up to LANGUAGE_MAX_LINK_WORDS to the link's group, and returns the new end. */
    char **(*link)(char **end, const struct app_function *, struct compiler_options);

    /* Adds to a new app's folder what a template cannot hold. */
    bool (*finish_template)(const char *folder);
};

#define LANGUAGE_MAX_LINK_WORDS 32

extern const struct language language_c;
extern const struct language language_cpp;
extern const struct language language_rust;
extern const struct language language_python;

/* Ends in NULL. */
extern const struct language *const languages[];

/* These return NULL if there is none. */
const struct language *language_named(const char *name);
const struct language *language_of_source(const char *path);

bool language_is_used(const struct language *language, const struct app_function *function);
bool language_makes_bundle(const struct app_function *function);

/* For a message: "c, cpp" and ".c, .S, .cpp". The caller frees them. */
char *language_list_names(void);
char *language_list_sources(void);

/* The path of one of a language's installed files. The caller frees it. */
char *language_file(const struct language *language, const char *name);
