/* sure-backtrace turns the skeleton of a stack into lines of text. It takes only descriptors. */
#pragma once

#include "host/channel.h"

#define BACKTRACE_PROGRAM "sure-backtrace"
#define BACKTRACE_MAX_OUTPUT (32 * 1024)

enum backtrace_fd {
    BACKTRACE_IMAGE = CHANNEL_CHILD_FD + 1,
    BACKTRACE_SKELETON, /* a struct crash_skeleton, which may end after its last word */
    BACKTRACE_OUTPUT,   /* a file */
};
