/* Memory for large bodies. It is on huge pages, and is used again rather than given back. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A handle, never 0, that is held once. The bytes are whatever they were. */
uint32_t buffer_take(size_t size);
char *buffer_data(uint32_t handle);
void buffer_hold(uint32_t handle);
/* Does nothing for 0. */
void buffer_release(uint32_t handle);
