/* Records a crash in the seat, as a VM's kernel does, so that the agent can say why it happened. */
#include "platform/native/native.h"

#include <signal.h>
#include <sys/mman.h>

#define HANDLER_STACK_SIZE (256 * SURE_KIB) /* a sanitizer's handlers use it too */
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
    platform_halt();
}

/* A signal that someone sent is no fault, and has its default effect. */
static void pass_on_if_sent(int signal, const siginfo_t *info)
{
    if (info->si_code <= 0)
        SYSCALL(kill, SYSCALL(getpid, 0), signal);
}

/* Linux starts a handler with the rights to key 0 alone, so this has to go through the gate. */
static void on_gated_fault(int signal, siginfo_t *info, ucontext_t *context)
{
    pass_on_if_sent(signal, info);
    mpk_gate((uint64_t)context | FAULT_MARK);
}

static void on_fault(int signal, siginfo_t *info, ucontext_t *context)
{
    pass_on_if_sent(signal, info);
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
    static const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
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
