/* Signals are for the event loop's thread. Any other takes none, not even SIGXFSZ or SIGPIPE. */
#pragma once

#include <pthread.h>
#include <signal.h>

/* As pthread_create, and so it returns an errno. */
static inline int thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}
