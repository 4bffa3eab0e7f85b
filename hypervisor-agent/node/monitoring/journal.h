/* Turns the entries of calls that have ended into lines of access logs, and into spans. */
#pragma once

#include "node/function.h"

/* Returns the end that the gateway writes to, the same each time; or -1, having said why. */
int journal_pipe(void);
/* An instance's ENTRY. False if it makes no sense. */
bool journal_hear(struct instance *instance, const void *body, size_t size);
