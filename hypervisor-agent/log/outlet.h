/*
 * Puts a buffer and a thread between the node and its standard error. A reader that stalls, or a
 * full disk, then loses log lines instead of stopping the agent, and no monitor holds a terminal.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>

bool outlet_open(void);
/* Writes what is left, and puts standard error back. Call it once every child has exited. */
void outlet_close(void);

/* Waits for a thread that writes for the agent to end, but not for long: it may be stuck. */
void outlet_await_thread(pthread_t writer);
