/* The note that makes a static executable an image, and what happens before libc starts. */
#include "function/linux/linux.h"
#include "function/native/native.h"

#include <elf.h>
#include <sys/syscall.h>

/* From entry.S. */
void linux_entry(void);
void linux_syscall_entry(void);

static const struct __attribute__((packed, aligned(4))) {
    Elf64_Nhdr header;
    char name[8];
    struct sure_note note;
} image_note __attribute__((section(".note.sure"), used, aligned(4))) = {
    {sizeof SURE_NOTE_NAME, sizeof(struct sure_note), SURE_NOTE_TYPE},
    SURE_NOTE_NAME,
    {SURE_ABI_VERSION, 0, (uint64_t)linux_entry, (uint64_t)linux_syscall_entry},
};

bool linux_is_in_vm;

struct sure_info *function_info(void)
{
    return (struct sure_info *)(native_shift + GUEST_INFO);
}

__attribute__((used)) void linux_start(void)
{
    struct sure_info *info = function_info();
    linux_is_in_vm = true;
    linux_syscall(SYS_getrandom, (long[6]){(long)info->random, sizeof info->random});
    heap_start();
}
