/* For the layer that puts another language on top of sure.h. Functions have no need of it. */
#ifndef SURE_LANGUAGE_H
#define SURE_LANGUAGE_H

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Optional. Fibers share thread-local storage, so the library calls this whenever a handler has to
 * wait. It moves the language's state for this fiber into local variables, calls `wait` once, and
 * puts the state back. The library itself does so for errno and for C++ exceptions.
 */
__attribute__((visibility("default"))) void sure_language_wait(void (*wait)(void));

/* For a handler that has failed: breaks its open streams off, so that none of them looks whole. */
__attribute__((visibility("default"))) void sure_language_fail(void);

#ifdef __cplusplus
}
#endif

#endif
