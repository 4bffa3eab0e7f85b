/* The least that a process can do to answer. */
#include <unistd.h>

int main(void)
{
    static const char greeting[] = "Hello, world!\n";
    return write(STDOUT_FILENO, greeting, sizeof greeting - 1) < 0;
}
