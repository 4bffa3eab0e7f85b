/* Turns what a dead instance left in its seat into a line that says why it ended, and where. */
#include "node/function.h"

#include "abi/crash.h"
#include "node/backtrace.h"

#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

enum { DIVIDE_ERROR = 0, INVALID_OPCODE = 6, PROTECTION_FAULT = 13, PAGE_FAULT = 14 };
enum { FAULT_WAS_WRITE = 2, FAULT_WAS_FETCH = 16, FAULT_WAS_KEYED = 32 };

static const char *place_of(uint64_t address, uint64_t error_code)
{
    bool below_main_stack = GUEST_ARGUMENTS - address < 3UL * GUEST_MAIN_STACK_SIZE / 2;
    if (below_main_stack || (address >= GUEST_STACKS && address < GUEST_HEAP))
        return ", past the end of a stack";
    if (address >= GUEST_WINDOW && address < GUEST_POOL)
        return ", outside the messages that it owns";
    if (error_code & FAULT_WAS_KEYED ||
        (address >= GUEST_POOL && address < GUEST_KERNEL_POOL + SURE_POOL_SIZE))
        return ", which belongs to the runtime";
    return "";
}

static void describe_fault(char *text, size_t size, struct sure_fault fault)
{
    const char *access = fault.error_code & FAULT_WAS_FETCH   ? "jumped to"
                         : fault.error_code & FAULT_WAS_WRITE ? "wrote to"
                                                              : "read";
    const char *name = fault.vector == DIVIDE_ERROR       ? "division by zero"
                       : fault.vector == INVALID_OPCODE   ? "invalid instruction"
                       : fault.vector == PROTECTION_FAULT ? "general protection fault"
                                                          : "trap";
    if (fault.vector == PAGE_FAULT && fault.address == CRASH_ABORT_ADDRESS)
        snprintf(text, size, "it aborted");
    else if (fault.vector == PAGE_FAULT)
        snprintf(text, size, "it %s 0x%lx%s (instruction at 0x%lx)", access, fault.address,
                 place_of(fault.address, fault.error_code), fault.instruction);
    else
        snprintf(text, size, "%s (vector %lu, instruction at 0x%lx)", name, fault.vector,
                 fault.instruction);
}

void epitaph_write(const struct instance *instance, int status)
{
    struct sure_seat *seat = domain_seat(&instance->member);
    struct function *function = instance->function;
    struct log *log = &function->log;
    struct sure_fault fault = seat->fault;
    char text[160] = {0};
    memcpy(text, seat->last_words, sizeof seat->last_words);

    if (instance->why_killed) {
        log_note(log, "was killed: %s", instance->why_killed);
    } else if (text[0]) {
        log_note(log, "stopped: %s", text);
    } else if (fault.happened) {
        describe_fault(text, sizeof text, fault);
        log_note(log, "crashed: %s", text);
        backtrace_request(log, &function->domain->tracing, seat, function->program.spec->image);
    } else if (WIFSIGNALED(status)) {
        log_note(log, "was ended by a signal: %s", strsignal(WTERMSIG(status)));
    } else if (!function->program.backend->has_vms) {
        log_note(log, "ended with exit status %d", WEXITSTATUS(status));
    } else if (!status) {
        log_note(log, "was ended from outside");
    } else {
        log_note(log, "ended: its monitor exited with status %d", WEXITSTATUS(status));
    }
}
