#include "image/template.h"

#include "abi/rehearsal.h"
#include "app/files.h"
#include "host/host.h"
#include "image/arguments.h"
#include "image/tables.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define STACK_SIZE (CONFIG_SURE_STACK_KIB * SURE_KIB)
#define MIN_HEAP (SURE_MIB + STACK_SIZE)
#define MAX_BASE_TABLES 32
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
    struct tables base_tables, tables; /* the first has the runtime's view of its own slot */
    uint64_t roots[VIEW_COUNT];

    struct sure_info info;
    struct guest_boot boot;
    struct guest_view views[VIEW_COUNT];
    uint64_t rehearsal[GUEST_REHEARSAL_MAX];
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

    for (size_t i = 0; i < image->segment_count; i++)
        add_segment(layout, image, &image->segments[i], PTE_USER, IN_FUNCTION);
    add(layout, GUEST_ARGUMENTS - GUEST_MAIN_STACK_SIZE, GUEST_MAIN_STACK_SIZE, PTE_DATA,
        IN_FUNCTION, NULL);
    layout->heap =
        add(layout, GUEST_HEAP, info->heap_size, PTE_DATA | PTE_LARGE, IN_FUNCTION, NULL);
    add(layout, GUEST_INFO, sizeof *info, PTE_DATA, IN_FUNCTION, info);
    return NULL;
}

static void rehearse(struct layout *layout, uint64_t address, bool is_write)
{
    uint64_t entry = (address & ~(SURE_PAGE - 1)) | (is_write ? GUEST_REHEARSAL_WRITE : 0);
    size_t i = 0;
    while (layout->rehearsal[i] && layout->rehearsal[i] != entry)
        i++;
    if (i < GUEST_REHEARSAL_MAX - 1)
        layout->rehearsal[i] = entry;
}

/* The runtime fills its arrays from the front, so it starts on the first page of each variable. */
static void rehearse_variables(struct layout *layout, const struct elf *runtime,
                               const Elf64_Phdr *segment)
{
    for (size_t n = 0; n < runtime->header.e_shnum; n++) {
        const Elf64_Shdr *table =
            (const Elf64_Shdr *)(runtime->bytes + runtime->header.e_shoff) + n;
        const Elf64_Sym *symbols = (const Elf64_Sym *)(runtime->bytes + table->sh_offset);
        size_t count = table->sh_type == SHT_SYMTAB ? table->sh_size / sizeof *symbols : 0;
        for (const Elf64_Sym *symbol = symbols; symbol < symbols + count; symbol++)
            if (symbol->st_size && symbol->st_value - segment->p_vaddr < segment->p_memsz)
                rehearse(layout, symbol->st_value, true);
    }
}

static void add_runtime(struct layout *layout, const struct elf *runtime)
{
    rehearse(layout, GUEST_TABLES, true);
    for (size_t i = 0; i < runtime->segment_count; i++) {
        const Elf64_Phdr *s = &runtime->segments[i];
        add_segment(layout, runtime, s, s->p_vaddr < GUEST_VIEW ? 0 : PTE_USER,
                    s->p_vaddr < GUEST_RUNTIME ? IN_BOTH : IN_RUNTIME);
        if (s->p_vaddr < GUEST_RUNTIME)
            continue;
        if (s->p_flags & PF_W)
            rehearse_variables(layout, runtime, s);
        else
            for (uint64_t done = 0; done < s->p_memsz; done += SURE_PAGE)
                rehearse(layout, s->p_vaddr + done, false);
    }
    add(layout, GUEST_REHEARSAL, sizeof layout->rehearsal, PTE_DATA & ~PTE_WRITE, IN_RUNTIME,
        layout->rehearsal);
    add(layout, GUEST_BOOT, sizeof layout->boot, PTE_DATA & ~PTE_WRITE, IN_RUNTIME, &layout->boot);
    layout->changing_tables =
        add(layout, GUEST_TABLES, sizeof(struct guest_tables), PTE_DATA, IN_RUNTIME, NULL);
    for (enum view view = 0; view < VIEW_COUNT; view++)
        add(layout, GUEST_VIEW, SURE_PAGE, KERNEL_DATA, 1 << view, &layout->views[view]);
}

/* RAM, in order. What the function can write is its own, and a snapshot may replace it. */
enum part { BASE_ZEROS, BASE_CONTENT, SETTINGS, FIXED, OWN_CONTENT, OWN_ZEROS };

static enum part part_of(const struct region *region)
{
    if (region->address == GUEST_BOOT || region->address == GUEST_VIEW)
        return SETTINGS;
    if (region->address >= GUEST_FUNCTION_END)
        return region->content ? BASE_CONTENT : BASE_ZEROS;
    if (region->flags & PTE_WRITE)
        return region->content ? OWN_CONTENT : OWN_ZEROS;
    return FIXED;
}

/* Gives physical addresses to the regions of one part. Returns their end. */
static uint64_t place(struct layout *layout, uint64_t next, enum part part)
{
    for (struct region *r = layout->regions; r < layout->regions + layout->count; r++) {
        if (part_of(r) == part) {
            r->physical = r->flags & PTE_LARGE ? sure_round_up(next, SURE_STEP) : next;
            next = r->physical + r->size;
        }
    }
    return next;
}

static void map_base(struct layout *layout)
{
    struct tables *tables = &layout->base_tables;
    uint64_t root = tables_add(tables), device = PTE_DATA | PTE_RUNTIME_KEY;
    for (struct region *r = layout->regions; r < layout->regions + layout->count; r++)
        if (r->views & IN_RUNTIME)
            tables_map(tables, root, r->address, r->size, r->physical | r->flags);
    tables_map(tables, root, GUEST_APIC, SURE_PAGE, GUEST_APIC_PHYSICAL | device);
    tables_map(tables, root, GUEST_DEVICE, SURE_PAGE, GUEST_DEVICE_PHYSICAL | device);
    assert(tables->count <= MAX_BASE_TABLES);
}

static void map_function(struct layout *layout)
{
    struct tables *tables = &layout->tables;
    uint64_t root = layout->roots[FUNCTION_VIEW];
    bool has_base = root == layout->roots[RUNTIME_VIEW];
    for (struct region *r = layout->regions; r < layout->regions + layout->count; r++)
        if (r->views & IN_FUNCTION && (r->address < GUEST_FUNCTION_END || !has_base))
            tables_map(tables, root, r->address, r->size, r->physical | r->flags);

    uint64_t heap_end = layout->heap->physical + layout->heap->size;
    for (uint64_t n = 0; n < layout->info.stack_count; n++)
        tables_map(tables, root, GUEST_STACKS + (2 * n + 1) * STACK_SIZE, STACK_SIZE,
                   (heap_end - (n + 1) * STACK_SIZE) | PTE_DATA);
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

    *tables_entry(tables, runtime, GUEST_KERNEL, LEVEL_SLOT) =
        *tables_entry(&layout->base_tables, layout->base_tables.base, GUEST_KERNEL, LEVEL_SLOT);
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

/* Places the function's own memory from there on, and builds the tables. Returns its end. */
static uint64_t map_all(struct layout *layout, enum guest_gate gate, uint64_t own_start,
                        uint64_t *file_end)
{
    *file_end = place(layout, own_start, OWN_CONTENT);
    uint64_t end = place(layout, *file_end, OWN_ZEROS);
    free(layout->tables.pages);
    layout->tables = (struct tables){.base = layout->tables.base};
    layout->roots[RUNTIME_VIEW] = tables_add(&layout->tables);
    layout->roots[FUNCTION_VIEW] =
        gate == GUEST_GATE_PAGING ? tables_add(&layout->tables) : layout->roots[RUNTIME_VIEW];
    map_function(layout);
    map_changing_table(layout, RUNTIME_VIEW, GUEST_POOL, offsetof(struct guest_tables, pool));
    map_changing_table(layout, FUNCTION_VIEW, GUEST_WINDOW, offsetof(struct guest_tables, window));
    join_views(layout);
    return end;
}

static void lay_out(struct template *template, struct layout *layout, enum guest_gate gate)
{
    uint64_t file_start = place(layout, GUEST_RAM_PHYSICAL, BASE_ZEROS), file_end;
    layout->base_tables.base = place(layout, file_start, BASE_CONTENT);
    uint64_t base_end = layout->base_tables.base + MAX_BASE_TABLES * SURE_PAGE;
    layout->tables.base = place(layout, place(layout, base_end, SETTINGS), FIXED);
    map_base(layout);
    /* The tables lie before the memory that they map, so the first time only counts them. */
    map_all(layout, gate, layout->tables.base, &file_end);
    uint64_t own_start = layout->tables.base + layout->tables.count * SURE_PAGE;
    uint64_t end = map_all(layout, gate, own_start, &file_end);

    template->own = (struct ram_range){own_start - GUEST_RAM_PHYSICAL, end - GUEST_RAM_PHYSICAL};
    template->shape = (struct template_shape){
        .zero_size = file_start - GUEST_RAM_PHYSICAL,
        .file_size = file_end - file_start,
        .ram_size = end - GUEST_RAM_PHYSICAL,
        .base_size = base_end - file_start,
        .base_view = layout->base_tables.base,
        .first_view = layout->roots[RUNTIME_VIEW],
        .use_keys = gate == GUEST_GATE_MPK,
    };
}

static bool write_at(int file, const void *bytes, size_t size, uint64_t offset)
{
    return pwrite(file, bytes, size, (off_t)offset) == (ssize_t)size;
}

static bool write_tables(int file, const struct tables *tables, uint64_t start)
{
    return write_at(file, tables->pages, tables->count * SURE_PAGE, tables->base - start);
}

static int create_file(uint64_t size)
{
    int file = memfd_create("sure-template", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (file >= 0 && ftruncate(file, (off_t)size)) {
        close(file);
        return -1;
    }
    return file;
}

/* Returns 0 or -errno. */
static int keep_file(struct template *template, int file, bool is_written)
{
    int error = is_written ? files_seal(file) : -errno;
    if (!error)
        template->file = file;
    else if (file >= 0)
        close(file);
    return error;
}

static int write_file(struct template *template, const struct layout *layout)
{
    uint64_t start = GUEST_RAM_PHYSICAL + template->shape.zero_size;
    int file = create_file(template->shape.file_size);
    bool written = file >= 0 && write_tables(file, &layout->base_tables, start) &&
                   write_tables(file, &layout->tables, start);
    for (const struct region *r = layout->regions; r < layout->regions + layout->count; r++)
        written = written && (!r->content || write_at(file, r->content, r->content_size,
                                                      r->physical - start + r->content_offset));
    return keep_file(template, file, written);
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
    lay_out(template, &layout, gate);
    template->shape.runtime_entry = runtime->header.e_entry;
    template->shape.syscall_entry = image->note.syscall_entry;

    layout.boot.gate = gate;
    layout.boot.function_entry = image->note.entry;
    layout.boot.tables_physical = layout.changing_tables->physical;
    find_code(&layout.boot, image);
    fill_view(&layout, FUNCTION_VIEW, image, image->note.entry);
    fill_view(&layout, RUNTIME_VIEW, image, runtime->header.e_entry);

    int error = write_file(template, &layout);
    free(layout.base_tables.pages);
    free(layout.tables.pages);
    free(arguments);
    return error ? strerror(-error) : NULL;
}

int template_copy_base(struct template *base, const struct template *template)
{
    const struct template_shape *shape = &template->shape;
    base->shape = (struct template_shape){
        .zero_size = shape->zero_size,
        .base_size = shape->base_size,
        .base_view = shape->base_view,
        .runtime_entry = shape->runtime_entry,
    };
    int file = create_file(shape->base_size);
    return keep_file(base, file,
                     file >= 0 && sendfile(file, template->file, &(off_t){0}, shape->base_size) ==
                                      (ssize_t)shape->base_size);
}

uint64_t template_locate(const struct template *template, uint64_t address)
{
    uint64_t file_start = GUEST_RAM_PHYSICAL + template->shape.zero_size;
    uint64_t entry = template->shape.first_view;
    unsigned level = LEVEL_SLOT + LEVEL_STEP;
    if (address >= GUEST_FUNCTION_END)
        return 0;
    while (level > LEVEL_4K && !(entry & PTE_LARGE)) {
        level -= LEVEL_STEP;
        uint64_t slot = (entry & PTE_ADDRESS) + (address >> level) % PTES_PER_TABLE * sizeof entry;
        if (pread(template->file, &entry, sizeof entry, (off_t)(slot - file_start)) !=
                sizeof entry ||
            !(entry & PTE_PRESENT))
            return 0;
    }
    uint64_t offset = (entry & PTE_ADDRESS) + address % (1UL << level) - GUEST_RAM_PHYSICAL;
    return offset >= template->own.start && offset < template->own.end ? offset : 0;
}
