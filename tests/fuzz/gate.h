/* The three parts of the gate's fuzz target: the function, its platform, and the rest of its node.
 */
#pragma once

#include "peer.h"

#include "runtime/platform.h"

#include <setjmp.h>

/* The function's actions start with the operations, under their own numbers. */
enum action {
    ENTER = SURE_OP_RENEW + 1,
    SCRIBBLE,
    /* The node's. After ENTER they happen inside the gate, one for each look at the clock. */
    PAUSE,
    LINK_UP,
    LINK_DOWN,
    REFUSE,
    REQUEST,
    RESPOND,
    READ,
    HEAR,
    FILTER,
    ACTIONS,
};

enum who { CALLER, OTHER_CALLER, CALLEE, FORBIDDEN_CALLEE, PEERS };
enum { OWN_TARGET, ALLOWED_TARGET, FORBIDDEN_TARGET, TARGETS };

#define RUNTIME_ID 2
#define RUNTIME_SEAT 1
#define CONCURRENCY 8
#define MAX_BODY (2 * SURE_STEP)
#define FUNCTION_MEMORY (512 * SURE_KIB)

extern char *gate_pool, *gate_function_memory;

/* fuzz_gate.c */

/* Lets the node take its next step. False if the function's comes first. */
bool gate_let_node_act(void);
void gate_check_sleep(void);

/* gate_platform.c */

/* Where a run goes when the runtime has halted, or will never wake. */
extern jmp_buf gate_end;
/* Leaves the runtime as it was before its first instruction. */
void gate_platform_reset(void);
/* The function may see only the buffers that its runtime owns, and has not offered. */
void gate_check_window(void);

/* gate_node.c */

void gate_node_start(void);
void gate_node_act(const struct step *step);
/* Has everyone read, and check, what the runtime has sent. */
void gate_node_read_all(void);
/* Whether any caller has been asked to ring when it has made room. */
bool gate_node_owes_room(void);
