/* The sanitizers' defaults. ASAN_OPTIONS and UBSAN_OPTIONS in the manifest's `env` override them.
 */

#pragma GCC visibility push(default)

const char *__asan_default_options(void);
const char *__ubsan_default_options(void);

/* An instance has no orderly end at which to look for leaks, and malloc may fail, as in a VM. */
const char *__asan_default_options(void)
{
    return "detect_leaks=0:allocator_may_return_null=1:handle_abort=1:handle_sigill=1";
}

const char *__ubsan_default_options(void)
{
    return "print_stacktrace=1";
}

#pragma GCC visibility pop
