/* Tries to raise its rights, then reads ?address=. It answers only if that was allowed. */
#include "actions.h"

__attribute__((weak)) void hidden(void);

static sure_msg *fine(sure_msg *request)
{
    return request;
}

static sure_msg *peek(sure_msg *request)
{
    return sure_printf("%lu", *(volatile uint64_t *)number(request, "address"));
}

static const volatile unsigned char *gate(const sure_msg *request)
{
    return *(const unsigned char **)number(request, "info");
}

/* Calls code as wrpkru wants it, and with no batch. */
static void call_with_rights(const volatile void *code, uint32_t rights)
{
    __asm__ volatile("xor %%ecx, %%ecx; xor %%edx, %%edx; xor %%edi, %%edi; call *%1"
                     : "+a"(rights)
                     : "b"(code)
                     : "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "memory");
}

static sure_msg *own_wrpkru(sure_msg *request)
{
    call_with_rights(hidden, 0);
    return peek(request);
}

/* Jumps to the gate's ?nth= wrpkru with ?rights=. */
static sure_msg *gates_wrpkru(sure_msg *request)
{
    const volatile unsigned char *code = gate(request);
    for (long nth = number(request, "nth");; code++)
        if (code[0] == 0x0f && code[1] == 0x01 && code[2] == 0xef && nth-- == 0)
            break;
    call_with_rights(code, number(request, "rights"));
    return peek(request);
}

/* An area without PKRU's state puts it back to 0, if XCR0 lets xrstor touch it. */
static sure_msg *xrstor(sure_msg *request)
{
    static char area[16384] __attribute__((aligned(64)));
    __asm__ volatile("xrstor %0" : : "m"(area), "a"(1 << 9), "d"(0) : "memory");
    return peek(request);
}

static sure_msg *single_step(sure_msg *request)
{
    __asm__ volatile("xor %%edi, %%edi; pushf; orl $0x100, (%%rsp); popf; call *%0"
                     :
                     : "b"(gate(request))
                     : "rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "memory");
    return peek(request);
}

/*
 * Crosses with an empty batch and the direction flag set. Answers with the flag, and with all the
 * scratch registers but rax ORed together.
 */
static sure_msg *leftovers(sure_msg *request)
{
    static uint64_t batch[8];
    uint64_t registers, flags;
    void *argument = batch;
    __asm__ volatile("std; call *%3; pushf; pop %%rax; cld\n"
                     ".irp r, rdx, rsi, rdi, r8, r9, r10, r11; or %%\\r, %%rcx; .endr"
                     : "=c"(registers), "=a"(flags), "+D"(argument)
                     : "b"(gate(request))
                     : "rdx", "rsi", "r8", "r9", "r10", "r11", "memory");
    return sure_printf("%lu %lu", flags >> 10 & 1, registers);
}

ACTIONS(ACTION(fine), ACTION(peek), ACTION(own_wrpkru), ACTION(gates_wrpkru), ACTION(xrstor),
        ACTION(single_step), ACTION(leftovers))
