/* Shows libdw the skeleton as a process with one thread. */
#include "backtrace/backtrace.h"

#include <stdlib.h>
#include <string.h>

#define THREAD 1

struct walk {
    const struct crash_skeleton *skeleton;
    uint64_t registers[CRASH_REGISTERS];
    uint64_t *frames;
    size_t count, most;
};

static int compare_place(const void *place, const void *word)
{
    uint64_t wanted = *(const uint64_t *)place, found = *(const uint64_t *)word >> CRASH_VALUE_BITS;
    return (wanted > found) - (wanted < found);
}

/* What the skeleton leaves out reads as 0. */
static uint64_t word_at(const struct crash_skeleton *skeleton, uint64_t address)
{
    uint64_t place = (address - skeleton->base) / sizeof address;
    const uint64_t *word =
        bsearch(&place, skeleton->words, skeleton->count, sizeof *word, compare_place);
    return word ? *word & ((1UL << CRASH_VALUE_BITS) - 1) : 0;
}

static bool read_memory(Dwfl *session, Dwarf_Addr address, Dwarf_Word *result, void *walk)
{
    (void)session;
    *result = word_at(((struct walk *)walk)->skeleton, address);
    return true;
}

static pid_t next_thread(Dwfl *session, void *walk, void **thread)
{
    (void)session;
    bool is_first = !*thread;
    *thread = walk;
    return is_first ? THREAD : 0;
}

static bool set_registers(Dwfl_Thread *thread, void *walk)
{
    return dwfl_thread_state_registers(thread, 0, CRASH_REGISTERS,
                                       ((struct walk *)walk)->registers);
}

static int take_frame(Dwfl_Frame *frame, void *argument)
{
    struct walk *walk = argument;
    Dwarf_Addr address;
    bool is_exact;
    if (walk->count == walk->most || !dwfl_frame_pc(frame, &address, &is_exact) || !address)
        return DWARF_CB_ABORT;
    /* A return address may belong to the next line, or even the next function. */
    walk->frames[walk->count++] = address - !is_exact;
    return DWARF_CB_OK;
}

static bool is_code(Dwfl *session, uint64_t address)
{
    Elf *image = dwfl_module_getelf(dwfl_addrmodule(session, address), &(Dwarf_Addr){0});
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(image, i, &segment); i++)
        if (segment.p_flags & PF_X && address - segment.p_vaddr < segment.p_memsz)
            return true;
    return false;
}

size_t unwind(Dwfl *session, const struct crash_skeleton *skeleton, uint64_t *frames, size_t most)
{
    static const Dwfl_Thread_Callbacks callbacks = {
        .next_thread = next_thread,
        .memory_read = read_memory,
        .set_initial_registers = set_registers,
    };
    struct walk walk = {.skeleton = skeleton, .frames = frames, .most = most};
    memcpy(walk.registers, skeleton->registers, sizeof walk.registers);

    /* A call through a bad pointer has done no more than push its return address. */
    if (!is_code(session, walk.registers[CRASH_RIP])) {
        frames[walk.count++] = walk.registers[CRASH_RIP];
        uint64_t caller = word_at(skeleton, walk.registers[CRASH_RSP]);
        if (!is_code(session, caller))
            return walk.count;
        walk.registers[CRASH_RIP] = caller - 1;
        walk.registers[CRASH_RSP] += sizeof caller;
    }
    /* The end of a stack counts as an error, so the result says nothing. */
    if (dwfl_attach_state(session, NULL, THREAD, &callbacks, &walk))
        dwfl_getthread_frames(session, THREAD, take_frame, &walk);
    return walk.count;
}
