/* The bootstrap of a process: before any of the function's code runs, loads the node's runtime. */
#include "function/native/native.h"

#include "abi/native.h"
#include "function/linux/linux.h"
#include "function/sanitizer.h"

#include <elf.h>
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

/* A VM's addresses lie in AddressSanitizer's shadow. This is above that, and below its heap. */
#define SANITIZER_SHIFT 0x200000000000
#define NO_KEY (-1)

uint64_t native_shift;

static void check(bool ok, const char *step)
{
    if (ok)
        return;
    fprintf(stderr, "cannot %s: %m\n", step);
    _exit(1);
}

/* A segment's zeros start on a page of their own. */
static void load_segment(const Elf64_Phdr *segment, int key)
{
    char *start = (char *)native_shift + GUEST_RUNTIME + segment->p_vaddr;
    int protection = PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : PROT_WRITE);
    check(native_map((uint64_t)start, segment->p_memsz) &&
              (!segment->p_filesz ||
               mmap(start, segment->p_filesz, protection, MAP_PRIVATE | MAP_FIXED, NATIVE_RUNTIME,
                    (off_t)segment->p_offset) == start) &&
              pkey_mprotect(start, segment->p_memsz, protection, key) == 0,
          "map the runtime");
}

/* Returns its entry, and adds the memory that it takes to *budget. */
static native_entry *load_runtime(int key, size_t *budget)
{
    const Elf64_Ehdr *header = mmap(NULL, SURE_PAGE, PROT_READ, MAP_PRIVATE, NATIVE_RUNTIME, 0);
    check(header != MAP_FAILED, "read the runtime");
    const Elf64_Phdr *segments = (const Elf64_Phdr *)((const char *)header + header->e_phoff);
    for (const Elf64_Phdr *segment = segments; segment < segments + header->e_phnum; segment++) {
        if (segment->p_type != PT_LOAD)
            continue;
        load_segment(segment, key);
        *budget += segment->p_flags & PF_W ? segment->p_memsz : 0;
    }
    native_entry *entry = (native_entry *)(native_shift + GUEST_RUNTIME + header->e_entry);
    munmap((void *)header, SURE_PAGE);
    close(NATIVE_RUNTIME);
    return entry;
}

static void start(int argc, char **argv, char **environment)
{
    static struct native_launch launch;
    (void)argc, (void)environment;
    if (linux_is_in_vm)
        return;
    if (recv(NATIVE_CHANNEL, &launch, sizeof launch, 0) != sizeof launch) {
        fputs("this is a SURE function; run it with `sure up --vmm native`\n", stderr);
        _exit(1);
    }
    check(dup2(NATIVE_OUTPUT, STDOUT_FILENO) >= 0 && dup2(NATIVE_OUTPUT, STDERR_FILENO) >= 0 &&
              close(NATIVE_OUTPUT) == 0,
          "reach the log");
    check(native_unpack(NATIVE_FOLDER), "unpack its `files`");
    native_shift = sanitizer_is_present() ? SANITIZER_SHIFT : 0;
    argv[0] = launch.app; /* as in a VM; the kernel keeps the image's path for ps */

    int key = launch.gated ? pkey_alloc(0, 0) : NO_KEY;
    check(!launch.gated || key == MPK_RUNTIME_KEY, "get the first protection key");
    check(native_map((uint64_t)function_info(), SURE_PAGE), "map a page");
    size_t budget = launch.memory - GUEST_MAIN_STACK_SIZE;
    errno = -load_runtime(key, &budget)(&launch, native_shift);
    check(!errno, "start the runtime");

    /* The first stack now, so that a request can run however much sure_init allocates. */
    size_t stack_size = function_info()->stack_size;
    check(native_limit_memory(budget) && native_map(heap_stack_top(0) - stack_size, stack_size),
          "fit its static data and one stack in its `memory`");
}

static void (*const before_constructors)(int, char **, char **)
    __attribute__((section(".preinit_array"), used)) = start;
