#include "node/backend/backend.h"

#include "app/text.h"
#include "node/backend/blank.h"

#include <string.h>
#include <unistd.h>

static const struct backend *const backends[] = {&backend_kvm, &backend_libvirt, &backend_native,
                                                 &backend_qemu};

static const struct backend *automatic(const struct node_options *options)
{
    if (strcmp(options->accel, "auto") != 0)
        return &backend_qemu;
    return kvm_abilities()->fault ? &backend_qemu : &backend_kvm;
}

static const struct backend *named(const char *name)
{
    for (size_t i = 0; i < sizeof backends / sizeof backends[0]; i++)
        if (!strcmp(backends[i]->name, name))
            return backends[i];
    text_complain("--vmm " TEXT_QUOTED " is unknown; use " NODE_VMMS, name);
    return NULL;
}

static bool is_auto_or(const char *option, const char *value, const char *one, const char *other)
{
    return !strcmp(value, "auto") || !strcmp(value, one) || !strcmp(value, other) ||
           text_complain("--%s " TEXT_QUOTED " is unknown; use auto, %s or %s", option, value, one,
                         other);
}

static bool can_give_gate(const struct backend *backend, const char *gate, bool has_keys)
{
    if (!strcmp(gate, "paging") && !backend->has_vms)
        return text_complain("--gate paging needs a VM, and --vmm %s has none; leave one out",
                             backend->name);
    if (!strcmp(gate, "mpk") && !has_keys)
        return text_complain("--gate mpk needs protection keys (PKU), which %s does not have here; "
                             "use --gate auto, or emulate them with --vmm qemu --accel tcg",
                             backend->name);
    return true;
}

const struct backend *backend_choose(const struct node_options *options, bool *has_keys)
{
    if (!is_auto_or("gate", options->gate, "mpk", "paging") ||
        !is_auto_or("accel", options->accel, "kvm", "tcg"))
        return NULL;
    const struct backend *backend =
        strcmp(options->vmm, "auto") != 0 ? named(options->vmm) : automatic(options);
    bool usable = backend && backend->open(options, has_keys) &&
                  can_give_gate(backend, options->gate, *has_keys);
    return usable ? backend : NULL;
}

void backend_close(void)
{
    blank_close();
}

void program_free(struct program *program)
{
    snapshot_free(&program->snapshot);
    if (program->template.shape.file_size && program->template.file > 0)
        close(program->template.file);
    for (size_t i = 0; program->unikraft.memory_mib && i < UNIKRAFT_FILE_COUNT; i++)
        close(program->unikraft.files[i]);
}
