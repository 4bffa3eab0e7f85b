#include "node/backend/qemu_machine.h"

#include "app/text.h"
#include "host/clock.h"
#include "host/host.h"
#include "qemu/firmware.h"

#include <err.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool qemu_choose_accel(const struct node_options *options, bool needs_keys, bool *emulated,
                       bool *has_keys)
{
    if (access(QEMU_PROGRAM, X_OK) < 0)
        return text_complain("QEMU is not installed (there is no " QEMU_PROGRAM
                             "); install the package qemu-system-x86");
    *emulated = *has_keys = true;
    if (!strcmp(options->accel, "tcg"))
        return true;

    const struct kvm_abilities *kvm = kvm_abilities();
    needs_keys |= !strcmp(options->gate, "mpk");
    bool insists = !strcmp(options->accel, "kvm");
    if (kvm->fault && insists)
        return text_complain("%s; or use --accel tcg", kvm->fault);

    if (kvm->fault) {
        text_complain("QEMU emulates the VMs, which is much slower: %s", kvm->fault);
    } else if (needs_keys && !kvm->has_keys && !insists) {
        text_complain(
            "QEMU emulates the VMs, which is much slower: KVM has no protection keys here");
    } else {
        *emulated = false;
        *has_keys = kvm->has_keys;
    }
    return true;
}

void qemu_add(struct qemu_command *command, const char *option, const char *format, ...)
{
    if (command->count + 2 > QEMU_MAX_WORDS)
        errx(1, "bug: QEMU's command line is too long");
    command->words[command->count++] = host_format("%s", option);
    if (!format)
        return;
    va_list arguments;
    va_start(arguments, format);
    command->words[command->count++] = host_format_list(format, arguments);
    va_end(arguments);
}

void qemu_free(struct qemu_command *command)
{
    while (command->count)
        free(command->words[--command->count]);
}

uint64_t qemu_memory_mib(const struct template *template)
{
    uint64_t size = FIRMWARE_RAM + template->shape.ram_size;
    return sure_round_up(size, SURE_STEP) / SURE_MIB;
}

static void add_word(struct qemu_command *command, unsigned address, uint64_t value)
{
    /* RAM starts out as zeros, and the loader refuses to write one. */
    if (value)
        qemu_add(command, "-device", "loader,addr=%#x,data=%#lx,data-len=8", address, value);
}

void qemu_add_template(struct qemu_command *command, const struct template *template,
                       const char *template_path)
{
    const struct template_shape *shape = &template->shape;
    qemu_add(command, "-machine", "max-ram-below-4g=%#x", FIRMWARE_RAM);
    qemu_add(command, "-device", "loader,file=%s,addr=%#lx,force-raw=on", template_path,
             GUEST_RAM_PHYSICAL + shape->zero_size);
    add_word(command, FIRMWARE_VIEW, shape->first_view);
    add_word(command, FIRMWARE_SYSCALL_ENTRY, shape->syscall_entry);
    add_word(command, FIRMWARE_TICKS_PER_MS, host_ticks_per_ms());
    add_word(command, FIRMWARE_USE_KEYS, shape->use_keys);

    /* Nothing that could interrupt, and nothing else that can be left out. */
    qemu_add(command, "-machine",
             "pic=off,pit=off,hpet=off,acpi=off,smm=off,usb=off,i8042=off,vmport=off");
    qemu_add(command, "-global", "apic-common.vapic=off");
}

void qemu_add_devices(struct qemu_command *command)
{
    qemu_add(command, "-device", "ivshmem-doorbell,chardev=pool,vectors=1,addr=%d",
             FIRMWARE_IVSHMEM_SLOT);
    qemu_add_exit_device(command);
}

void qemu_add_exit_device(struct qemu_command *command)
{
    qemu_add(command, "-device", "isa-debug-exit,iobase=%#x", GUEST_EXIT_PORT);
}
