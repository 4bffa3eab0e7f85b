/* The protection key of all that a function may not touch, on every platform that has keys. */
#pragma once

#define MPK_RUNTIME_KEY 1
#define MPK_FUNCTION_RIGHTS 0xfffffffc /* PKRU: key 0 alone. The runtime's is 0 */
#define MPK_STACK_SIZE 0x4000

#ifndef __ASSEMBLER__

#include <stdint.h>

/* From mpk_gate.S. */
void mpk_gate(uint64_t batch);
void mpk_gate_leave(void);

/* From the platform: runs runtime_gate, then flushes the TLB if it must. */
void mpk_gate_body(uint64_t batch);
/* Also from the platform, under the runtime's key. */
extern char runtime_stack[MPK_STACK_SIZE];

#endif
