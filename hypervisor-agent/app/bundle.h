/* Turns a function's `files` into assembly for the table of abi/bundle.h. */
#pragma once

#include "app/compiler.h"

/*
 * Writes compiler_bundle_path, which only lists the files. The assembler reads them, in the
 * sandbox, so a link that changes meanwhile reaches nothing that a source could not. `generated` is
 * as for tree_gather. Says why on failure.
 */
bool bundle_write(const struct app *app, const struct app_function *function,
                  struct compiler_options options, const char *generated);
