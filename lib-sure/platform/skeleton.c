#include "platform/skeleton.h"

#include "runtime/runtime.h"

#define STACK_SIZE (CONFIG_SURE_STACK_KIB * SURE_KIB)
#define RED_ZONE 128

static bool holds(struct address_span span, uint64_t address)
{
    return address >= span.start && address < span.end;
}

/* After an overflow, the pointer is in the gap below its stack. */
static struct address_span stack_at(uint64_t pointer, struct address_span first)
{
    if (holds((struct address_span){first.start - GUEST_MAIN_STACK_SIZE / 2, first.end}, pointer))
        return first;
    if (!holds((struct address_span){GUEST_STACKS, GUEST_HEAP}, pointer))
        return (struct address_span){0, 0};
    uint64_t gap = pointer - (pointer - GUEST_STACKS) % (2 * STACK_SIZE);
    return (struct address_span){gap + STACK_SIZE, gap + 2 * STACK_SIZE};
}

void skeleton_leave(const uint64_t registers[CRASH_REGISTERS], struct address_span code,
                    struct address_span first_stack)
{
    struct sure_seat *seat = runtime.port.seat;
    uint64_t pointer = registers[CRASH_RSP];
    struct address_span stack = stack_at(pointer, first_stack);
    if (!stack.end)
        return;
    /* A frame that is being probed has its end in a register, however far below the stack. */
    struct address_span frames = {stack.start - SURE_GIB, stack.end};
    for (size_t i = 0; i < CRASH_REGISTERS; i++)
        CRASH_FIELD(seat, registers[i]) =
            i == CRASH_RIP || holds(frames, registers[i]) ? registers[i] : 0;

    uint64_t base = pointer > stack.start + RED_ZONE ? (pointer - RED_ZONE) & ~7UL : stack.start;
    CRASH_FIELD(seat, base) = base;
    uint64_t count = 0;
    for (uint64_t at = base; at < stack.end && count < CRASH_MAX_WORDS; at += sizeof at) {
        uint64_t value = *(const uint64_t *)at;
        if (holds(code, value) || holds(stack, value))
            CRASH_FIELD(seat, words[count++]) = (at - base) / sizeof at << CRASH_VALUE_BITS | value;
    }
    CRASH_FIELD(seat, count) = count;
    CRASH_FIELD(seat, magic) = CRASH_MAGIC;
}
