/* The guest's RAM and pool. KVM pays for a slot however sparse it is, so the pool comes in chunks.
 */
#include "kvm/monitor.h"

#include <sys/mman.h>
#include <unistd.h>

static void add_slot(struct machine *machine, uint32_t slot, uint64_t physical, char *memory,
                     uint64_t size)
{
    struct kvm_userspace_memory_region region = {
        .slot = slot,
        .guest_phys_addr = physical,
        .memory_size = size,
        .userspace_addr = (uint64_t)memory,
    };
    KVM(machine->vm, KVM_SET_USER_MEMORY_REGION, &region);
}

void memory_add_chunk(struct machine *machine, uint64_t offset)
{
    add_slot(machine, 1 + offset / GUEST_CHUNK, GUEST_POOL_PHYSICAL + offset,
             machine->pool + offset, GUEST_CHUNK);
}

void memory_start(struct machine *machine, const struct template_shape *shape, int template,
                  int pool)
{
    uint64_t size = shape->zero_size + shape->file_size;
    char *ram = map_or_exit(NULL, size, MAP_PRIVATE | MAP_ANONYMOUS, -1, "the guest's memory");
    /* A huge page would multiply what an idle instance costs. */
    madvise(ram, shape->zero_size, MADV_NOHUGEPAGE);
    map_or_exit(ram + shape->zero_size, shape->file_size, MAP_PRIVATE | MAP_FIXED, template,
                "the function");
    machine->pool = map_or_exit(NULL, SURE_POOL_SIZE, MAP_SHARED, pool, "the pool");
    close(template);
    close(pool);

    add_slot(machine, 0, GUEST_RAM_PHYSICAL, ram, size);
    memory_add_chunk(machine, 0);
}
