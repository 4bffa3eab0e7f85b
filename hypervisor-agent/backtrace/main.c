/* sure-backtrace: see launch.h. */
#include "backtrace/backtrace.h"
#include "backtrace/launch.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Of a deep stack, this many frames show at each end. */
#define SHOWN 24

static Elf *image;

static int find_image(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                      char **file, Elf **elf)
{
    (void)module, (void)data, (void)name, (void)base, (void)file;
    *elf = image;
    return -1;
}

static int find_no_other_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                              const char *file, const char *link, GElf_Word checksum, char **found)
{
    (void)module, (void)data, (void)name, (void)base, (void)file, (void)link, (void)checksum;
    (void)found;
    return -1;
}

/* Told any other start, libdw would take the image for one that has been moved. */
static bool report_image(Dwfl *session)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(image, i, &segment); i++)
        if (segment.p_type == PT_LOAD)
            return dwfl_report_module(session, "image", segment.p_vaddr & -segment.p_align,
                                      GUEST_PROGRAM_END) &&
                   !dwfl_report_end(session, NULL, NULL);
    return false;
}

static size_t run_length(const uint64_t *frames, size_t left)
{
    size_t length = 1;
    while (length < left && frames[length] == frames[0])
        length++;
    return length;
}

static void print_frames(Dwfl *session, const uint64_t *frames, size_t count)
{
    for (size_t i = 0, shown = 0; i < count; shown++) {
        if (shown == SHOWN && count - i > SHOWN) {
            printf("... %zu frames are left out\n", count - i - SHOWN);
            i = count - SHOWN;
        }
        size_t length = run_length(&frames[i], count - i);
        source_print(dwfl_addrmodule(session, frames[i]), frames[i]);
        if (length > 1)
            printf("... and %zu more of that frame\n", length - 1);
        i += length;
    }
}

int main(void)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = find_image,
                                             .find_debuginfo = find_no_other_file};
    static struct crash_skeleton skeleton;
    static uint64_t frames[CRASH_MAX_WORDS];

    size_t size = lseek(BACKTRACE_IMAGE, 0, SEEK_END);
    /* By lines, so that the frames before a fatal one are kept. */
    if (dup2(BACKTRACE_OUTPUT, STDOUT_FILENO) < 0 || setvbuf(stdout, NULL, _IOLBF, 0))
        return EXIT_FAILURE;
    jail_enter_backtrace();

    Dwfl *session = dwfl_begin(&callbacks);
    /* From memory, since libelf would need more of the jail to read a descriptor. */
    char *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, BACKTRACE_IMAGE, 0);
    if (!session || bytes == MAP_FAILED || !(image = elf_memory(bytes, size)) ||
        !report_image(session) || pread(BACKTRACE_SKELETON, &skeleton, sizeof skeleton, 0) < 0 ||
        skeleton.count > CRASH_MAX_WORDS)
        return EXIT_FAILURE;

    size_t count = unwind(session, &skeleton, frames, CRASH_MAX_WORDS);
    print_frames(session, frames, count);
    if (skeleton.count == CRASH_MAX_WORDS)
        puts("... the rest of the stack was not kept");
    return count ? EXIT_SUCCESS : EXIT_FAILURE;
}
