/* What runs a VM. Everything else about an instance is the same on every back end. */
#pragma once

#include "image/template.h"
#include "node/domain.h"

#include <sys/types.h>

struct vm_plan {
    const struct template *template;
    const struct member *member;
    const struct member *first_caller;
    /* Runs once, when the guest can no longer touch the pool. The VM is freed after it. */
    void (*exited)(void *owner, int wait_status);
    void *owner;
};

/* A back end's own state starts with this. */
struct vm {
    pid_t pid; /* of its monitor */
};

struct backend {
    const char *name;
    /* Whether it can run here. If not, says why on standard error. */
    bool (*check)(void);
    /* Returns 0 or -errno. The VM dies with the agent. */
    int (*start)(const struct vm_plan *plan, struct vm **vm);
    void (*kill)(struct vm *vm);
};

extern const struct backend backend_kvm;
