#include "image/inspect.h"

#include "abi/guest.h"

#include <string.h>

static const unsigned char wrpkru[] = {0x0f, 0x01, 0xef};

/* The loader fills the rest of an executable page with zeros, which can be no part of a match. */
static int code_at(const struct elf *elf, uint64_t address)
{
    for (const Elf64_Phdr *s = elf->segments; s < elf->segments + elf->segment_count; s++)
        if (s->p_flags & PF_X && address - s->p_vaddr < s->p_filesz)
            return (unsigned char)elf->bytes[s->p_offset + (address - s->p_vaddr)];
    return 0;
}

uint64_t inspect_find_wrpkru(const struct elf *elf, uint64_t from)
{
    for (const Elf64_Phdr *s = elf->segments; s < elf->segments + elf->segment_count; s++) {
        uint64_t end = s->p_vaddr + s->p_filesz, start = from > s->p_vaddr ? from : s->p_vaddr;
        if (!(s->p_flags & PF_X) || start >= end)
            continue;
        const char *code = elf->bytes + s->p_offset + (start - s->p_vaddr);
        const char *found = memmem(code, end - start, wrpkru, sizeof wrpkru);
        if (found)
            return start + (found - code);

        /* It may begin in this segment and end in the next. */
        for (uint64_t at = end - sure_min(end - start, 2); at < end; at++)
            if (code_at(elf, at) == wrpkru[0] && code_at(elf, at + 1) == wrpkru[1] &&
                code_at(elf, at + 2) == wrpkru[2])
                return at;
    }
    return 0;
}

bool inspect_runtime(const struct elf *runtime)
{
    uint64_t entering = inspect_find_wrpkru(runtime, 0);
    uint64_t leaving = inspect_find_wrpkru(runtime, entering + 1);
    return entering - GUEST_GATE < SURE_PAGE && leaving - GUEST_GATE < SURE_PAGE &&
           !inspect_find_wrpkru(runtime, leaving + 1);
}

static bool read_section(const struct elf *elf, size_t index, Elf64_Shdr *section)
{
    const Elf64_Ehdr *header = &elf->header;
    if (index >= header->e_shnum || header->e_shentsize != sizeof *section)
        return false;
    memcpy(section, elf->bytes + header->e_shoff + index * sizeof *section, sizeof *section);
    return elf_holds(elf, section->sh_offset, section->sh_size);
}

const char *inspect_symbol(const struct elf *elf, uint64_t address, uint64_t *offset)
{
    Elf64_Shdr table = {0}, names;
    for (size_t i = 0; i < elf->header.e_shnum; i++)
        if (read_section(elf, i, &names) && names.sh_type == SHT_SYMTAB)
            table = names;
    if (!read_section(elf, table.sh_link, &names))
        return NULL;

    Elf64_Sym symbol;
    for (size_t at = 0; at + sizeof symbol <= table.sh_size; at += sizeof symbol) {
        memcpy(&symbol, elf->bytes + table.sh_offset + at, sizeof symbol);
        *offset = address - symbol.st_value;
        if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || *offset >= symbol.st_size ||
            symbol.st_name >= names.sh_size)
            continue;
        const char *name = elf->bytes + names.sh_offset + symbol.st_name;
        return memchr(name, 0, names.sh_size - symbol.st_name) ? name : NULL;
    }
    return NULL;
}
