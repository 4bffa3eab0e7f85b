/*
 * The built-in monitor: one process, one VM, one vCPU. It believes the agent and never reads the
 * guest's memory. The guest reaches it only by touching an address that has nothing behind it.
 */
#pragma once

#include "kvm/launch.h"

#include <linux/kvm.h>

struct machine {
    int kvm, vm, vcpu;
    struct kvm_run *run;
    char *ram, *pool;
    uint64_t ram_size;
};

/* Any failure of KVM ends the process, naming the request. */
#define KVM(fd, request, argument) kvm_request(fd, request, #request, (unsigned long)(argument))
int kvm_request(int fd, unsigned long request, const char *name, unsigned long argument);
void *map_or_exit(void *address, size_t size, int protection, int flags, int file, uint64_t offset,
                  const char *what);

/* memory.c */
void memory_prepare(struct machine *machine, const struct template_shape *shape, int template);
void memory_fill(struct machine *machine, const struct launch *launch, const int *fds);
void memory_add_chunk(struct machine *machine, uint64_t offset);

/* processor.c */
int processor_probe(struct machine *machine);
void processor_prepare(struct machine *machine);
void processor_rehearse(struct machine *machine, const struct template_shape *shape);
void processor_start(struct machine *machine, const struct launch *launch);

/* doorbell.c */
void doorbell_prepare(struct machine *machine);
void doorbell_listen(struct machine *machine, int own);
void doorbell_add(struct machine *machine, uint32_t seat, int doorbell);
void doorbell_ring_unknown(struct machine *machine, uint32_t value);
