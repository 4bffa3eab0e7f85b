/* From an image to a program that a back end can start. */
#include "node/function.h"

#include "app/text.h"
#include "host/host.h"
#include "image/inspect.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

bool loader_read_runtime(struct loader *loader)
{
    char *path = host_support_file("runtime.elf");
    const char *fault = elf_read(&loader->runtime, path);
    if (!fault && !inspect_runtime(&loader->runtime))
        fault = "it holds wrpkru outside the gate's own two";
    if (fault)
        text_complain("cannot load %s: %s; install SURE again", path, fault);
    free(path);
    return !fault;
}

static enum guest_gate choose_gate(const struct function *function, const struct loader *loader,
                                   const struct elf *image)
{
    enum guest_gate without_keys = loader->backend->has_vms ? GUEST_GATE_PAGING : GUEST_GATE_NONE;
    if (function->domain->trusted)
        return GUEST_GATE_NONE;
    if (!loader->has_keys || !strcmp(loader->options->gate, "paging"))
        return without_keys;
    uint64_t place = inspect_find_wrpkru(image, 0);
    if (place)
        text_complain("%s holds wrpkru at 0x%lx, so its gate is %s; `sure inspect` says more",
                      function->log.name, place, template_gate_names[without_keys]);
    return place ? without_keys : GUEST_GATE_MPK;
}

static const char *load_image(struct function *function, const struct loader *loader)
{
    struct program *program = &function->program;
    struct elf image;
    const char *fault = elf_read_function(&image, program->spec->image);
    program->backend = loader->backend;
    if (!fault)
        program->gate = choose_gate(function, loader, &image);
    if (!fault && program->backend->has_vms)
        fault = template_create(&program->template, &loader->runtime, &image, program->gate,
                                program->app, program->spec);
    program->loaded_size = fault ? 0 : MAX(image.size, program->template.shape.file_size);
    elf_free(&image);
    return fault;
}

static const char *load_unikraft(struct function *function, const struct loader *loader)
{
    struct program *program = &function->program;
    if (!function->domain->trusted)
        return "a Unikraft function runs in ring 0, so its domain must be --trusted";
    const char *fault = unikraft_load(&program->unikraft, program->app, program->spec);
    if (fault)
        return fault;
    bool has_keys;
    program->backend = &backend_unikraft;
    program->gate = GUEST_GATE_MPK;
    if (!program->backend->open(loader->options, &has_keys))
        return "a Unikraft image needs QEMU";
    return has_keys ? NULL
                    : "its gate needs protection keys (PKU), which KVM does not show here; use "
                      "--accel tcg";
}

bool loader_load(const struct loader *loader, struct function *function, const char *origin)
{
    const char *fault = function->program.spec->is_unikraft ? load_unikraft(function, loader)
                                                            : load_image(function, loader);
    return !fault || text_complain("cannot load %s from %s: %s", function->log.name, origin, fault);
}
