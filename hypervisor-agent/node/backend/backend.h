/* What runs an instance. Everything else about it is the same on every back end. */
#pragma once

#include "image/snapshot.h"
#include "node/backend/unikraft.h"
#include "node/domain.h"
#include "node/node.h"

#include <sys/types.h>

/* A function as it will run. */
struct program {
    const struct app *app;
    const struct app_function *spec;
    const struct backend *backend;
    enum guest_gate gate;
    uint64_t loaded_size;     /* of its image or its template, whichever is larger */
    struct template template; /* if the back end has VMs, and the function no kernel of its own */
    struct unikraft unikraft; /* if it has one */
    struct snapshot snapshot; /* once a seed has been frozen */
};

struct vm_plan {
    struct program *program; /* outlasts the VM */
    const struct member *member;
    uint32_t caller_seat; /* of its first caller, who may have gone by the launch; or the agent's */
    bool is_seed;         /* it only runs sure_init, and is then frozen */
    /* Runs once, when the guest can no longer touch the pool. The VM is freed after it. */
    void (*exited)(void *owner, int wait_status);
    void *owner;
};

/* A back end's own state starts with this. */
struct vm {
    pid_t pid; /* of its monitor */
    bool emulated;
};

struct backend {
    const char *name;
    bool has_vms; /* without them there is no paging gate */
    /*
     * Gets ready, and says whether its guests have protection keys. If it cannot run here, says why
     * on standard error and returns false.
     */
    bool (*open)(const struct node_options *options, bool *has_keys);
    /* Returns 0 or -errno. The VM dies with the agent. */
    int (*start)(const struct vm_plan *plan, struct vm **vm);
    /* The guest is about to hear of a link to this seat, perhaps not its first. May be NULL. */
    void (*meet)(struct vm *vm, uint32_t seat);
    void (*kill)(struct vm *vm);
    /*
     * Ends a seed that has said READY. From then on, the program's instances start from what
     * it had in memory. NULL on a back end without snapshots.
     */
    void (*freeze)(struct vm *vm);
};

extern const struct backend backend_kvm, backend_libvirt, backend_native, backend_qemu;
/* QEMU again, for a function that is a Unikraft image, whatever --vmm says. */
extern const struct backend backend_unikraft;

/* backend.c */

/* Opens the back end that the options ask for. If that fails, says why and returns NULL. */
const struct backend *backend_choose(const struct node_options *options, bool *has_keys);

/* As the node ends: kills the processes that belong to no instance. */
void backend_close(void);

/* Once it has no VM. It may have been loaded only in part. */
void program_free(struct program *program);

/* backend_kvm.c */

struct kvm_abilities {
    const char *fault; /* why /dev/kvm is of no use, and the remedy; or NULL */
    bool has_keys;
};

/* Tries /dev/kvm, the first time. */
const struct kvm_abilities *kvm_abilities(void);
