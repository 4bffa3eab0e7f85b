#include "image/executable.h"

#include "abi/guest.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_FILE_SIZE SURE_GIB
#define CUT_SHORT "it is cut short"

#define MAX_NOTES (64 * SURE_KIB) /* in a segment; a larger one would take long to search */

bool elf_holds(const struct elf *elf, uint64_t offset, uint64_t size)
{
    return offset <= elf->size && size <= elf->size - offset;
}

static void find_note(struct elf *elf, const Elf64_Phdr *segment)
{
    const char *notes = elf->bytes + segment->p_offset;
    uint64_t unit = segment->p_align == 8 ? 8 : 4;
    Elf64_Nhdr header;
    for (uint64_t at = 0; at + sizeof header <= segment->p_filesz;) {
        memcpy(&header, notes + at, sizeof header);
        uint64_t name = at + sizeof header;
        uint64_t body = sure_round_up(name + header.n_namesz, unit);
        if (body + header.n_descsz > segment->p_filesz)
            return;
        if (header.n_type == SURE_NOTE_TYPE && header.n_namesz == sizeof SURE_NOTE_NAME &&
            !memcmp(notes + name, SURE_NOTE_NAME, sizeof SURE_NOTE_NAME)) {
            /* Another version's note may have another size, but starts with the version too. */
            memcpy(&elf->note, notes + body, sure_min(header.n_descsz, sizeof elf->note));
            elf->has_note = true;
        }
        at = sure_round_up(body + header.n_descsz, unit);
    }
}

static const char *add_segment(struct elf *elf, const Elf64_Phdr *segment)
{
    const Elf64_Phdr *last = elf->segment_count ? &elf->segments[elf->segment_count - 1] : NULL;
    if (elf->segment_count == ELF_MAX_SEGMENTS)
        return "it has too many segments";
    if (segment->p_flags & PF_W && segment->p_flags & PF_X)
        return "it has a segment that is both writable and executable";
    if (segment->p_filesz > segment->p_memsz || segment->p_memsz > SURE_MAX_MEMORY ||
        segment->p_vaddr > GUEST_KERNEL_POOL)
        return "it has a segment with an impossible size or address";
    if (last && segment->p_vaddr < sure_round_up(last->p_vaddr + last->p_memsz, SURE_PAGE))
        return "two of its segments share a page, or are out of order";
    uint64_t loaded = segment->p_filesz;
    for (size_t i = 0; i < elf->segment_count; i++)
        loaded += elf->segments[i].p_filesz;
    if (loaded > elf->size)
        return "its segments hold more than the file does";
    elf->segments[elf->segment_count++] = *segment;
    return NULL;
}

const char *elf_parse(struct elf *elf)
{
    Elf64_Ehdr *header = &elf->header;
    if (elf->size < SELFMAG || memcmp(elf->bytes, ELFMAG, SELFMAG) != 0)
        return "it is not an ELF file";
    if (elf->size < sizeof *header)
        return CUT_SHORT;
    memcpy(header, elf->bytes, sizeof *header);
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != EM_X86_64 ||
        header->e_phentsize != sizeof(Elf64_Phdr))
        return "it is not an x86-64 program";
    if (header->e_type != ET_EXEC)
        return "it is not linked with -static -no-pie";
    if (!elf_holds(elf, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr)) ||
        !elf_holds(elf, header->e_shoff, (uint64_t)header->e_shnum * header->e_shentsize))
        return CUT_SHORT;
    if (header->e_phnum > 4 * ELF_MAX_SEGMENTS)
        return "it has too many segments";

    for (size_t i = 0; i < header->e_phnum; i++) {
        Elf64_Phdr segment;
        memcpy(&segment, elf->bytes + header->e_phoff + i * sizeof segment, sizeof segment);
        if (segment.p_filesz && !elf_holds(elf, segment.p_offset, segment.p_filesz))
            return CUT_SHORT;
        if (segment.p_type == PT_INTERP)
            return "it is dynamically linked";
        if (segment.p_type == PT_NOTE && segment.p_filesz && segment.p_filesz <= MAX_NOTES)
            find_note(elf, &segment);
        const char *fault =
            segment.p_type == PT_LOAD && segment.p_memsz ? add_segment(elf, &segment) : NULL;
        if (fault)
            return fault;
    }
    return NULL;
}

static bool is_code(const struct elf *elf, uint64_t address)
{
    for (const Elf64_Phdr *s = elf->segments; s < elf->segments + elf->segment_count; s++)
        if (s->p_flags & PF_X && address - s->p_vaddr < s->p_filesz)
            return true;
    return false;
}

const char *elf_check_function(const struct elf *elf)
{
    if (!elf->has_note)
        return "it is not a SURE image: it was not linked with libsure.a";
    if (elf->note.abi_version != SURE_ABI_VERSION)
        return "it was built for another version of SURE's ABI; build it again";
    for (const Elf64_Phdr *s = elf->segments; s < elf->segments + elf->segment_count; s++)
        if (s->p_vaddr < GUEST_PROGRAM || s->p_vaddr + s->p_memsz > GUEST_PROGRAM_END)
            return "it has a segment outside the addresses that a function may use";
    if (!is_code(elf, elf->note.entry) || !is_code(elf, elf->note.syscall_entry))
        return "its entry points lie outside its code";
    return NULL;
}

const char *elf_read_bytes(struct elf *elf, const char *path)
{
    *elf = (struct elf){0};
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a FIFO must not hang us */
    FILE *file = fd < 0 ? NULL : fdopen(fd, "rb");
    if (!file)
        return strerror(errno);

    const char *fault = NULL;
    struct stat status;
    if (fstat(fileno(file), &status) < 0 || !S_ISREG(status.st_mode)) {
        fault = "it is not a regular file";
    } else if ((uint64_t)status.st_size > MAX_FILE_SIZE) {
        fault = "it is larger than 1 GiB";
    } else if (!(elf->bytes = malloc(status.st_size + 1))) {
        fault = strerror(ENOMEM);
    } else {
        elf->size = fread(elf->bytes, 1, status.st_size, file);
    }
    fclose(file);
    return fault;
}

const char *elf_read_function(struct elf *elf, const char *path)
{
    const char *fault = elf_read(elf, path);
    return fault ? fault : elf_check_function(elf);
}

const char *elf_read(struct elf *elf, const char *path)
{
    const char *fault = elf_read_bytes(elf, path);
    return fault ? fault : elf_parse(elf);
}

void elf_free(struct elf *elf)
{
    free(elf->bytes);
    elf->bytes = NULL;
}
