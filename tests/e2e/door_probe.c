/* door_probe ACTION: enters the built-in monitor's jail with its door open, and tries one thing. */
#include "../../hypervisor-agent/jail/jail.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

long jail_door(long a, long b, long c, long d, long e, long f, long number);

int main(int argc, char **argv)
{
    const char *action = argc > 1 ? argv[1] : "";
    const long page[6] = {0, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0};
    jail_enter_kvm_with_door();
    if (strstr(action, "shut"))
        jail_shut_door();

    if (!strcmp(action, "beside"))
        _exit(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED);
    if (!strcmp(action, "other-call"))
        _exit(jail_call(SYS_getppid, page) < 0);
    if (!strcmp(action, "shut-and-force"))
        _exit(jail_door(page[0], page[1], page[2], page[3], page[4], page[5], SYS_mmap) < 0);
    _exit(jail_call(SYS_mmap, page) < 0);
}
