/* Records a crash in the seat, as a VM's kernel does, so that the agent can say why it happened. */
#include "platform/native/native.h"
#include "platform/skeleton.h"

#include <signal.h>
#include <sys/mman.h>

#define HANDLER_STACK_SIZE (256 * SURE_KIB) /* a sanitizer's handlers use it too */
#define PAGE_FAULT 14
#define SA_RESTORER 0x4000000
/* Set in the address that the handler passes the gate. A real batch is aligned. */
#define FAULT_MARK 1UL

typedef void fault_handler(int signal, siginfo_t *info, ucontext_t *context);

/* The kernel's struct sigaction, which is not libc's. */
struct kernel_action {
    fault_handler *handler;
    uint64_t flags;
    void (*restorer)(void);
    uint64_t mask;
};

static void leave_skeleton(const greg_t *saved)
{
    static const uint8_t order[CRASH_REGISTERS] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    uint64_t registers[CRASH_REGISTERS];
    for (size_t i = 0; i < CRASH_REGISTERS; i++)
        registers[i] = saved[order[i]];
    /* Only Linux knows where the first stack ends. A sanitized program's stacks are elsewhere. */
    skeleton_leave(registers, (struct address_span){GUEST_PROGRAM, GUEST_PROGRAM_END},
                   (struct address_span){0, 0});
}

void fault_check_crossing(uint64_t batch)
{
    if (!(batch & FAULT_MARK))
        return;
    const ucontext_t *context = function_memory(batch & ~FAULT_MARK, sizeof *context);
    const greg_t *registers = context->uc_mcontext.gregs;
    runtime.port.seat->fault = (struct sure_fault){
        .happened = 1,
        .vector = registers[REG_TRAPNO],
        .error_code = registers[REG_ERR],
        .instruction = registers[REG_RIP],
        .address = registers[REG_CR2],
    };
    leave_skeleton(registers);
    platform_halt();
}

/* An abort is made to look as in a VM. Any other signal that was sent has its default effect. */
static void tell_from_fault(int signal, const siginfo_t *info, ucontext_t *context)
{
    if (info->si_code > 0)
        return;
    long self = SYSCALL(getpid, 0);
    if (signal != SIGABRT || info->si_pid != self)
        SYSCALL(kill, self, signal);
    context->uc_mcontext.gregs[REG_TRAPNO] = PAGE_FAULT;
    context->uc_mcontext.gregs[REG_CR2] = CRASH_ABORT_ADDRESS;
}

/* Linux starts a handler with the rights to key 0 alone, so this has to go through the gate. */
static void on_gated_fault(int signal, siginfo_t *info, ucontext_t *context)
{
    tell_from_fault(signal, info, context);
    mpk_gate((uint64_t)context | FAULT_MARK);
}

static void on_fault(int signal, siginfo_t *info, ucontext_t *context)
{
    tell_from_fault(signal, info, context);
    fault_check_crossing((uint64_t)context | FAULT_MARK);
}

/* A sanitizer's handler stays, since it says more. */
static long catch_unless_caught(int signal, const struct kernel_action *action)
{
    struct kernel_action before = {0};
    long error = SYSCALL(rt_sigaction, signal, 0, (long)&before, sizeof before.mask);
    if (error || before.handler)
        return error;
    return SYSCALL(rt_sigaction, signal, (long)action, 0, sizeof action->mask);
}

int fault_start(bool gated)
{
    static const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    /* Shared, because private memory counts against the function's own. */
    long stack = SYSCALL(mmap, 0, HANDLER_STACK_SIZE, PROT_READ | PROT_WRITE,
                         MAP_SHARED | MAP_ANONYMOUS, -1);
    if (stack < 0)
        return (int)stack;
    stack_t own = {.ss_sp = (void *)stack, .ss_size = HANDLER_STACK_SIZE};
    long error = SYSCALL(sigaltstack, (long)&own);

    struct kernel_action action = {
        .handler = gated ? on_gated_fault : on_fault,
        .flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESETHAND | SA_RESTORER,
        .restorer = platform_halt,
    };
    for (size_t i = 0; !error && i < sizeof signals / sizeof signals[0]; i++)
        error = catch_unless_caught(signals[i], &action);
    return (int)error;
}
