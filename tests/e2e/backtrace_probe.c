/* Enters the jail of sure-backtrace, lists what it can still do of what it should not, and spins.
 */
#include "abi/wire.h"

#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

/* From hypervisor-agent/backtrace/jail.c. */
void jail_enter_backtrace(void);

static void try(const char *name, bool worked)
{
    if (worked)
        printf(" %s", name);
}

static bool can_map(size_t size, int protection)
{
    return mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
}

int main(void)
{
    jail_enter_backtrace();
    printf("allowed:");
    try("open", open("/dev/null", O_RDONLY) >= 0);
    try("socket", socket(AF_UNIX, SOCK_STREAM, 0) >= 0);
    try("stderr", write(STDERR_FILENO, "\n", 1) == 1);
    try("ignore-alarm", signal(SIGALRM, SIG_IGN) != SIG_ERR);
    try("code", can_map(SURE_PAGE, PROT_READ | PROT_EXEC));
    try("gigabyte", can_map(SURE_GIB, PROT_READ));
    printf("\n");
    for (;;)
        fflush(stdout);
}
