#pragma once

/* nolibc buffers no output. */
#define __fpending(stream) 0
