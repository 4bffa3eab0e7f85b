/* What a function prints, on its way to the log. */
#include "function/linux/linux.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Arrays rather than pointers, so that the table is never touched until it is needed. */
static const char syscall_names[][28] = {
#define SYSCALL(name) [__NR_##name] = #name,
#include "syscall_names.h"
};

#define SYSCALL_COUNT (sizeof syscall_names / sizeof syscall_names[0])

long console_write(long descriptor, const char *text, size_t size)
{
    if (descriptor != STDOUT_FILENO && descriptor != STDERR_FILENO)
        return -EBADF;
    function_log(text, size);
    return (long)size;
}

void console_note(const char *format, ...)
{
    char line[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    console_write(STDERR_FILENO, line, strlen(line));
}

long console_missing(long number)
{
    static bool noted[SYSCALL_COUNT + 1];
    size_t index = sure_min(number, SYSCALL_COUNT);
    if (noted[index])
        return -ENOSYS;
    noted[index] = true;
    if (index < SYSCALL_COUNT && syscall_names[index][0])
        console_note("the system call %s is not available\n", syscall_names[index]);
    else
        console_note("the system call %ld is not available\n", number);
    return -ENOSYS;
}
