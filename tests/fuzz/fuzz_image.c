/*
 * Any file as an image. If it is accepted, the page tables of its template are walked as the
 * processor would: no memory is both writable and executable, the image has changed nothing outside
 * slot 0, and inspection has found wrpkru if, and only if, the function could execute it.
 */
#include "fuzz.h"

#include "abi/unikraft.h"
#include "image/inspect.h"
#include "image/tables.h"
#include "image/template.h"
#include "node/backend/unikraft.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define WRPKRU "\x0f\x01\xef"
#define UNTRACED __attribute__((no_sanitize("coverage")))

static struct app_function function = {.name = "f", .memory = SURE_MIN_MEMORY, .concurrency = 1};
static const struct app app = {.name = "a", .functions = &function, .function_count = 1};
static const struct elf runtime = {
    .segments = {{.p_vaddr = GUEST_KERNEL, .p_memsz = 1, .p_flags = PF_X},
                 {.p_vaddr = GUEST_GATE, .p_memsz = 1, .p_flags = PF_X},
                 {.p_vaddr = GUEST_RUNTIME, .p_memsz = 1, .p_flags = PF_W}},
    .segment_count = 3,
};

struct walk {
    struct template_shape shape;
    const char *file;
    uint8_t *uses;            /* by physical page: PF_W and PF_X */
    uint64_t outside;         /* a digest of the addresses and rights outside slot 0 */
    uint64_t first_wrpkru;    /* or 0 */
    uint64_t code_end;        /* of the last executable page */
    char code[2 + SURE_PAGE]; /* that page, after the two bytes before it */
};

/* NULL where it is all zeros. */
UNTRACED static const void *content(const struct walk *walk, uint64_t physical)
{
    uint64_t offset = physical - GUEST_RAM_PHYSICAL - walk->shape.zero_size;
    return offset < walk->shape.file_size ? walk->file + offset : NULL;
}

UNTRACED static void search_code(struct walk *walk, uint64_t address, const char *page)
{
    if (!page || walk->first_wrpkru)
        return;
    if (address == walk->code_end)
        memcpy(walk->code, walk->code + SURE_PAGE, 2);
    else
        memset(walk->code, 0, 2);
    memcpy(walk->code + 2, page, SURE_PAGE);
    walk->code_end = address + SURE_PAGE;
    const char *found = memmem(walk->code, sizeof walk->code, WRPKRU, strlen(WRPKRU));
    if (found)
        walk->first_wrpkru = address - 2 + (found - walk->code);
}

UNTRACED static void visit(struct walk *walk, uint64_t address, uint64_t size, uint64_t entry)
{
    uint8_t use = (entry & PTE_WRITE ? PF_W : 0) | (entry & PTE_NO_EXECUTE ? 0 : PF_X);
    uint64_t physical = entry & PTE_ADDRESS, offset = physical - GUEST_RAM_PHYSICAL;
    bool is_ram = offset < walk->shape.ram_size;
    for (uint64_t page = offset / SURE_PAGE; is_ram && page < (offset + size) / SURE_PAGE; page++) {
        walk->uses[page] |= use;
        require(walk->uses[page] != (PF_W | PF_X));
    }
    if (address >= GUEST_FUNCTION_END) {
        walk->outside = walk->outside * 31 + address + (entry & ~PTE_ADDRESS);
        return;
    }
    require(is_ram && address >= GUEST_PROGRAM && !(entry & PTE_RUNTIME_KEY));
    require(!(use & PF_X) || address < GUEST_PROGRAM_END);
    if (use & PF_X)
        search_code(walk, address, content(walk, physical));
}

UNTRACED static void walk_table(struct walk *walk, uint64_t table, uint64_t start, unsigned level)
{
    const uint64_t *entries = content(walk, table);
    for (uint64_t i = 0; entries && i < PTES_PER_TABLE; i++) {
        uint64_t address = start + (i << level);
        if (!(entries[i] & PTE_PRESENT))
            continue;
        if (level == LEVEL_4K || entries[i] & PTE_LARGE)
            visit(walk, address, 1UL << level, entries[i]);
        else
            walk_table(walk, entries[i] & PTE_ADDRESS, address, level - (LEVEL_2M - LEVEL_4K));
    }
}

static void check_template(const struct elf *image, enum guest_gate gate)
{
    static uint64_t outside[GUEST_GATE_MPK + 1]; /* as the first image left it */
    struct template template;
    if (template_create(&template, &runtime, image, gate, &app, &function))
        return;
    struct template_shape shape = template.shape;
    struct walk walk = {
        .shape = shape,
        .file =
            mmap(NULL, shape.file_size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, template.file, 0),
        .uses = calloc(1, shape.ram_size / SURE_PAGE),
    };
    require(walk.file != MAP_FAILED && walk.uses);
    walk_table(&walk, shape.first_view, 0, LEVEL_SLOT);

    require(walk.first_wrpkru == inspect_find_wrpkru(image, 0));
    if (!outside[gate])
        outside[gate] = walk.outside;
    require(walk.outside == outside[gate]);
    free(walk.uses);
    munmap((void *)walk.file, shape.file_size);
    close(template.file);
}

void fuzz_run(const uint8_t *input, size_t size)
{
    struct elf image = {.bytes = (char *)input, .size = size};
    uint64_t number;
    if (!unikraft_check(&image, &number))
        require(memmem(input, size, &(struct unikraft_stamp)UNIKRAFT_STAMP,
                       sizeof(struct unikraft_stamp)));
    if (elf_parse(&image))
        return;

    const char *name = inspect_symbol(&image, inspect_find_wrpkru(&image, 0), &number);
    require(!name || (name >= image.bytes && name + strlen(name) < image.bytes + size));
    require(!inspect_runtime(&image) || elf_check_function(&image));
    if (!elf_check_function(&image))
        check_template(&image, size % 2 ? GUEST_GATE_PAGING : GUEST_GATE_MPK);
}

/* Its wrpkru straddles two segments. */
static void seed_function(void)
{
    struct file {
        Elf64_Ehdr header;
        Elf64_Phdr segments[4];
        Elf64_Nhdr note_header;
        char note_name[8];
        uint32_t note[6];
        Elf64_Shdr sections[2];
        Elf64_Sym symbol;
        char names[8], code[8];
    };
    const uint64_t code = offsetof(struct file, code), entry = GUEST_PROGRAM + SURE_PAGE - 4;
    const struct file file = {
        .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64},
                   .e_type = ET_EXEC,
                   .e_machine = EM_X86_64,
                   .e_phoff = offsetof(struct file, segments),
                   .e_phentsize = sizeof(Elf64_Phdr),
                   .e_phnum = 4,
                   .e_shoff = offsetof(struct file, sections),
                   .e_shentsize = sizeof(Elf64_Shdr),
                   .e_shnum = 2},
        .segments = {{PT_LOAD, PF_R | PF_X, code, entry, .p_filesz = 4, .p_memsz = 4},
                     {PT_LOAD, PF_R | PF_X, code + 4, entry + 4, .p_filesz = 4, .p_memsz = 4},
                     {PT_LOAD, PF_R | PF_W, 0, 2UL * GUEST_PROGRAM, .p_filesz = 128,
                      .p_memsz = 2 * SURE_PAGE},
                     {PT_NOTE, .p_offset = offsetof(struct file, note_header), .p_filesz = 44}},
        .note_header = {sizeof SURE_NOTE_NAME, sizeof(struct sure_note), SURE_NOTE_TYPE},
        .note_name = SURE_NOTE_NAME,
        .note = {SURE_ABI_VERSION, 0, entry, 0, entry},
        .sections = {{.sh_type = SHT_SYMTAB,
                      .sh_offset = offsetof(struct file, symbol),
                      .sh_size = sizeof(Elf64_Sym),
                      .sh_link = 1},
                     {.sh_offset = offsetof(struct file, names), .sh_size = 8}},
        .symbol = {.st_info = STT_FUNC, .st_value = entry, .st_size = 8},
        .names = "main",
        .code = "..." WRPKRU,
    };
    fuzz_seed(&file, sizeof file);
    struct elf image = {.bytes = (char *)&file, .size = sizeof file};
    require(!elf_parse(&image) && !elf_check_function(&image));
    check_template(&image, GUEST_GATE_PAGING);
    check_template(&image, GUEST_GATE_MPK);
}

static void seed_unikraft(void)
{
    struct file {
        Elf32_Ehdr header;
        uint32_t multiboot[3];
        Elf32_Phdr segment;
        struct unikraft_stamp stamp;
    };
    const struct file file = {
        .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS32},
                   .e_machine = EM_386,
                   .e_phoff = offsetof(struct file, segment),
                   .e_phentsize = sizeof(Elf32_Phdr),
                   .e_phnum = 1},
        .multiboot = {0x1badb002, 0, -0x1badb002U},
        .segment = {.p_type = PT_LOAD, .p_filesz = sizeof file, .p_memsz = SURE_MIB},
        .stamp = UNIKRAFT_STAMP,
    };
    uint64_t size;
    require(!unikraft_check(&(struct elf){.bytes = (char *)&file, .size = sizeof file}, &size));
    fuzz_seed(&file, sizeof file);
}

void fuzz_start(void)
{
    seed_function();
    seed_unikraft();
}
