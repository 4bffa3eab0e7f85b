#include "image/template.h"

#include "app/files.h"
#include "host/host.h"
#include "image/arguments.h"
#include "image/tables.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define STACK_SIZE (CONFIG_SURE_STACK_KIB * SURE_KIB)
#define MIN_HEAP (SURE_MIB + STACK_SIZE)
#define KERNEL_DATA (PTE_DATA & ~PTE_USER)

_Static_assert(STACK_SIZE % SURE_PAGE == 0, "a stack is whole pages");

const char *const template_gate_names[] = {
    [GUEST_GATE_NONE] = "none", [GUEST_GATE_PAGING] = "paging", [GUEST_GATE_MPK] = "mpk"};

enum view { FUNCTION_VIEW, RUNTIME_VIEW, VIEW_COUNT };
enum { IN_FUNCTION = 1 << FUNCTION_VIEW, IN_RUNTIME = 1 << RUNTIME_VIEW, IN_BOTH = 3 };

/* Whole pages of the guest's memory. */
struct region {
    uint64_t address, size, flags;
    unsigned views;
    const void *content; /* NULL for zeros */
    size_t content_offset, content_size;
    uint64_t physical;
};

struct layout {
    struct region regions[4 * ELF_MAX_SEGMENTS + 16];
    size_t count;
    struct region *heap, *changing_tables;
    struct tables tables;
    uint64_t roots[VIEW_COUNT];

    struct sure_info info;
    struct guest_boot boot;
    struct guest_view views[VIEW_COUNT];
};

static struct region *add(struct layout *layout, uint64_t address, size_t size, uint64_t flags,
                          unsigned views, const void *content)
{
    size_t offset = address % SURE_PAGE;
    layout->regions[layout->count] = (struct region){
        .address = address - offset,
        .size = sure_round_up(offset + size, SURE_PAGE),
        .flags = views == IN_RUNTIME ? flags | PTE_RUNTIME_KEY : flags,
        .views = views,
        .content = content,
        .content_offset = offset,
        .content_size = size,
    };
    return &layout->regions[layout->count++];
}

static void add_segment(struct layout *layout, const struct elf *elf, const Elf64_Phdr *segment,
                        uint64_t user, unsigned views)
{
    uint64_t flags = PTE_PRESENT | PTE_TOUCHED | user | (segment->p_flags & PF_W ? PTE_WRITE : 0) |
                     (segment->p_flags & PF_X ? 0 : PTE_NO_EXECUTE);
    uint64_t zeros = segment->p_vaddr, end = segment->p_vaddr + segment->p_memsz;
    if (segment->p_filesz) {
        add(layout, zeros, segment->p_filesz, flags, views, elf->bytes + segment->p_offset);
        zeros = sure_round_up(zeros + segment->p_filesz, SURE_PAGE);
    }
    if (zeros < end)
        add(layout, zeros, end - zeros, flags, views, NULL);
}

/* The runtime's view gets all of this through the top-level entry; see join_views. */
static const char *add_function(struct layout *layout, const struct elf *image,
                                const struct app_function *function)
{
    uint64_t fixed = GUEST_MAIN_STACK_SIZE;
    for (const Elf64_Phdr *s = image->segments; s < image->segments + image->segment_count; s++)
        fixed += s->p_flags & PF_W ? s->p_memsz : s->p_memsz - s->p_filesz;
    if (fixed + MIN_HEAP > function->memory)
        return "its static data does not fit in its `memory`; raise that in sure.yaml";

    struct sure_info *info = &layout->info;
    info->heap_budget = function->memory - fixed;
    info->heap_size =
        sure_round_up(info->heap_budget + CONFIG_SURE_COPIED_QUOTA_MIB * SURE_MIB, SURE_STEP);
    info->stack_size = STACK_SIZE;
    info->stack_count = sure_min(function->concurrency, info->heap_budget / STACK_SIZE);

    /* First, so that its large pages are aligned. */
    layout->heap =
        add(layout, GUEST_HEAP, info->heap_size, PTE_DATA | PTE_LARGE, IN_FUNCTION, NULL);
    for (size_t i = 0; i < image->segment_count; i++)
        add_segment(layout, image, &image->segments[i], PTE_USER, IN_FUNCTION);
    add(layout, GUEST_ARGUMENTS - GUEST_MAIN_STACK_SIZE, GUEST_MAIN_STACK_SIZE, PTE_DATA,
        IN_FUNCTION, NULL);
    add(layout, GUEST_INFO, sizeof *info, PTE_DATA, IN_FUNCTION, info);
    return NULL;
}

static void add_runtime(struct layout *layout, const struct elf *runtime)
{
    for (size_t i = 0; i < runtime->segment_count; i++) {
        const Elf64_Phdr *segment = &runtime->segments[i];
        add_segment(layout, runtime, segment, segment->p_vaddr < GUEST_VIEW ? 0 : PTE_USER,
                    segment->p_vaddr < GUEST_RUNTIME ? IN_BOTH : IN_RUNTIME);
    }
    add(layout, GUEST_BOOT, sizeof layout->boot, PTE_DATA & ~PTE_WRITE, IN_RUNTIME, &layout->boot);
    layout->changing_tables =
        add(layout, GUEST_TABLES, sizeof(struct guest_tables), PTE_DATA, IN_RUNTIME, NULL);
    /* With a single view, the later of these takes the address. */
    for (enum view view = 0; view < VIEW_COUNT; view++)
        add(layout, GUEST_VIEW, SURE_PAGE, KERNEL_DATA, 1 << view, &layout->views[view]);
}

/* Gives physical addresses to the regions with content, or to those without. Returns their end. */
static uint64_t place(struct layout *layout, uint64_t next, bool with_content)
{
    for (struct region *r = layout->regions; r < layout->regions + layout->count; r++) {
        if ((r->content != NULL) == with_content) {
            r->physical = next;
            next += r->size;
        }
    }
    return next;
}

static void map_regions(struct layout *layout)
{
    struct tables *tables = &layout->tables;
    for (struct region *r = layout->regions; r < layout->regions + layout->count; r++)
        for (enum view view = 0; view < VIEW_COUNT; view++)
            if (r->views & 1 << view)
                tables_map(tables, layout->roots[view], r->address, r->size,
                           r->physical | r->flags);

    uint64_t heap_end = layout->heap->physical + layout->heap->size;
    for (uint64_t n = 0; n < layout->info.stack_count; n++)
        tables_map(tables, layout->roots[FUNCTION_VIEW], GUEST_STACKS + (2 * n + 1) * STACK_SIZE,
                   STACK_SIZE, (heap_end - (n + 1) * STACK_SIZE) | PTE_DATA);

    uint64_t runtime = layout->roots[RUNTIME_VIEW], device = PTE_DATA | PTE_RUNTIME_KEY;
    tables_map(tables, runtime, GUEST_APIC, SURE_PAGE, GUEST_APIC_PHYSICAL | device);
    tables_map(tables, runtime, GUEST_DEVICE, SURE_PAGE, GUEST_DEVICE_PHYSICAL | device);
}

/* Hangs one of the runtime's own arrays of 2 MiB entries into a view. */
static void map_changing_table(struct layout *layout, enum view view, uint64_t address,
                               size_t offset)
{
    uint64_t table = layout->changing_tables->physical + offset;
    for (uint64_t done = 0; done < SURE_POOL_SIZE; done += SURE_GIB, table += SURE_PAGE)
        *tables_entry(&layout->tables, layout->roots[view], address + done, LEVEL_1G) =
            table | PTE_TABLE;
}

static void join_views(struct layout *layout)
{
    struct tables *tables = &layout->tables;
    uint64_t function = layout->roots[FUNCTION_VIEW], runtime = layout->roots[RUNTIME_VIEW];

    uint64_t pool = *tables_entry(tables, runtime, GUEST_POOL, LEVEL_SLOT);
    *tables_entry(tables, runtime, GUEST_KERNEL_POOL, LEVEL_SLOT) = pool & ~PTE_USER;
    if (function != runtime) {
        uint64_t own_memory = *tables_entry(tables, function, GUEST_PROGRAM, LEVEL_SLOT);
        *tables_entry(tables, runtime, GUEST_PROGRAM, LEVEL_SLOT) = own_memory | PTE_NO_EXECUTE;
    }
}

static void fill_view(struct layout *layout, enum view view, const struct elf *image,
                      uint64_t entry)
{
    layout->views[view] = (struct guest_view){
        .other_view = layout->roots[!view],
        .runtime_view = layout->roots[RUNTIME_VIEW],
        .syscall_entry = image->note.syscall_entry,
        .rip = entry,
        .cs = GUEST_USER_CS,
        .rflags = 2, /* interrupts off, IOPL 0 */
        .rsp = GUEST_ARGUMENTS,
        .ss = GUEST_USER_SS,
    };
}

/* Segments ascend. */
static void find_code(struct guest_boot *boot, const struct elf *image)
{
    for (const Elf64_Phdr *s = image->segments; s < image->segments + image->segment_count; s++) {
        if (!(s->p_flags & PF_X))
            continue;
        boot->code_start = boot->code_start ? boot->code_start : s->p_vaddr;
        boot->code_end = s->p_vaddr + s->p_memsz;
    }
}

static bool write_at(int file, const void *bytes, size_t size, uint64_t offset)
{
    return pwrite(file, bytes, size, (off_t)offset) == (ssize_t)size;
}

static const char *write_file(struct template *template, const struct layout *layout)
{
    uint64_t start = GUEST_RAM_PHYSICAL + template->shape.zero_size;
    int file = memfd_create("sure-template", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    bool written =
        file >= 0 && write_at(file, layout->tables.pages, layout->tables.count * SURE_PAGE,
                              layout->tables.base - start);
    for (const struct region *r = layout->regions; r < layout->regions + layout->count; r++)
        written = written && (!r->content || write_at(file, r->content, r->content_size,
                                                      r->physical - start + r->content_offset));
    if (written && files_seal(file) == 0) {
        template->file = file;
        return NULL;
    }
    const char *fault = strerror(errno);
    if (file >= 0)
        close(file);
    return fault;
}

const char *template_create(struct template *template, const struct elf *runtime,
                            const struct elf *image, enum guest_gate gate, const struct app *app,
                            const struct app_function *function)
{
    struct layout layout = {0};
    const char *fault = add_function(&layout, image, function);
    if (fault)
        return fault;
    size_t arguments_size;
    char *arguments = arguments_create(image, app, function, &arguments_size);
    add(&layout, GUEST_ARGUMENTS, arguments_size, PTE_DATA, IN_FUNCTION, arguments);
    add_runtime(&layout, runtime);

    uint64_t zeros_end = place(&layout, GUEST_RAM_PHYSICAL, false);
    layout.tables.base = place(&layout, zeros_end, true);
    layout.roots[RUNTIME_VIEW] = tables_add(&layout.tables);
    layout.roots[FUNCTION_VIEW] =
        gate == GUEST_GATE_PAGING ? tables_add(&layout.tables) : layout.roots[RUNTIME_VIEW];
    map_regions(&layout);
    map_changing_table(&layout, RUNTIME_VIEW, GUEST_POOL, offsetof(struct guest_tables, pool));
    map_changing_table(&layout, FUNCTION_VIEW, GUEST_WINDOW, offsetof(struct guest_tables, window));
    join_views(&layout);

    layout.boot.gate = gate;
    layout.boot.function_entry = image->note.entry;
    layout.boot.tables_physical = layout.changing_tables->physical;
    find_code(&layout.boot, image);
    fill_view(&layout, FUNCTION_VIEW, image, image->note.entry);
    fill_view(&layout, RUNTIME_VIEW, image, runtime->header.e_entry);

    template->shape = (struct template_shape){
        .zero_size = zeros_end - GUEST_RAM_PHYSICAL,
        .file_size = layout.tables.base + layout.tables.count * SURE_PAGE - zeros_end,
        .first_view = layout.roots[RUNTIME_VIEW],
        .syscall_entry = image->note.syscall_entry,
        .use_keys = gate == GUEST_GATE_MPK,
    };
    fault = write_file(template, &layout);
    free(layout.tables.pages);
    free(arguments);
    return fault;
}
