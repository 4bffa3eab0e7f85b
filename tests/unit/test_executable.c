#include "fake_pool.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "abi/guest.h"
#include "image/executable.h"

#define CODE_ADDRESS 0x400000
#define DATA_ADDRESS 0x401000

enum { CODE, DATA, NOTES, SPARE, SEGMENT_ROOM = 4 * ELF_MAX_SEGMENTS + 1 };

/* The smallest image. The notes come last, so that ASan sees a read past them. */
static struct __attribute__((packed)) file {
    Elf64_Ehdr header;
    Elf64_Phdr segments[SEGMENT_ROOM];
    char code[16], data[16];
    Elf64_Nhdr foreign_header;
    char foreign_name[4], foreign_note[8];
    Elf64_Nhdr note_header;
    char note_name[8];
    struct sure_note note;
} file;

static void make_file(void)
{
    size_t notes = offsetof(struct file, foreign_header), notes_size = sizeof file - notes;
    file = (struct file){
        .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB},
                   .e_type = ET_EXEC,
                   .e_machine = EM_X86_64,
                   .e_phoff = offsetof(struct file, segments),
                   .e_phentsize = sizeof(Elf64_Phdr),
                   .e_phnum = SPARE + 1,
                   .e_shentsize = sizeof(Elf64_Shdr)},
        .segments = {{PT_LOAD, PF_R | PF_X, offsetof(struct file, code), CODE_ADDRESS, 0, 16, 32,
                      0},
                     {PT_LOAD, PF_R | PF_W, offsetof(struct file, data), DATA_ADDRESS, 0, 16, 99,
                      0},
                     {PT_NOTE, PF_R, notes, 0, 0, notes_size, notes_size, 4}},
        .foreign_header = {4, 5, SURE_NOTE_TYPE},
        .foreign_name = "GNU",
        .note_header = {sizeof SURE_NOTE_NAME, sizeof file.note, SURE_NOTE_TYPE},
        .note_name = SURE_NOTE_NAME,
        .note = {SURE_ABI_VERSION, 0, CODE_ADDRESS, CODE_ADDRESS + 15},
    };
}

/* What the loader relies on in a file that was accepted. */
static void assert_loadable(const struct elf *elf)
{
    uint64_t floor = GUEST_PROGRAM;
    assert_in_range(elf->segment_count, 1, ELF_MAX_SEGMENTS);
    for (const Elf64_Phdr *s = elf->segments; s < elf->segments + elf->segment_count; s++) {
        assert_in_range(s->p_vaddr, floor, GUEST_PROGRAM_END);
        assert_in_range(s->p_memsz, s->p_filesz, GUEST_PROGRAM_END - s->p_vaddr);
        assert_true(!s->p_filesz ||
                    (s->p_offset < elf->size && s->p_filesz <= elf->size - s->p_offset));
        assert_false(s->p_flags & PF_W && s->p_flags & PF_X);
        floor = sure_round_up(s->p_vaddr + s->p_memsz, SURE_PAGE);
    }
}

static const char *check_first(size_t size)
{
    struct elf elf = {.bytes = malloc(size ? size : 1), .size = size};
    memcpy(elf.bytes, &file, size);
    const char *fault = elf_parse(&elf);
    if (!fault)
        fault = elf_check_function(&elf);
    elf_free(&elf);
    if (!fault)
        assert_loadable(&elf);
    return fault;
}

static void expect_fault(const char *fault, const char *words, const char *cause)
{
    if (!fault || !strstr(fault, words))
        fail_msg("%s: wanted \"%s\", got \"%s\"", cause, words, fault ? fault : "no fault");
}

#define expect_refusal(damage, words) \
    (make_file(), (damage), expect_fault(check_first(sizeof file), words, #damage))

static void a_sound_image_is_accepted(void **state)
{
    (void)state;
    make_file();
    assert_null(check_first(sizeof file));
    file.segments[DATA].p_vaddr = GUEST_PROGRAM_END - file.segments[DATA].p_memsz;
    file.segments[SPARE] = (Elf64_Phdr){.p_type = PT_LOAD, .p_offset = UINT64_MAX};
    assert_null(check_first(sizeof file));
}

static void a_file_cut_anywhere_is_refused(void **state)
{
    (void)state;
    make_file();
    for (size_t size = 0; size < sizeof file; size++)
        expect_fault(check_first(size), size < SELFMAG ? "not an ELF" : "cut short", "a cut");
}

static void a_huge_segment_of_notes_is_not_searched(void **state)
{
    (void)state;
    make_file();
    file.segments[NOTES].p_filesz += SURE_MIB;
    struct elf elf = {.bytes = calloc(1, sizeof file + SURE_MIB), .size = sizeof file + SURE_MIB};
    memcpy(elf.bytes, &file, sizeof file);
    assert_null(elf_parse(&elf));
    assert_false(elf.has_note);
    elf_free(&elf);
}

static void a_wrong_header_is_refused(void **state)
{
    (void)state;
    expect_refusal(file.header.e_ident[3] = 'X', "not an ELF");
    expect_refusal(file.header.e_ident[EI_CLASS] = ELFCLASS32, "not an x86-64");
    expect_refusal(file.header.e_machine = EM_AARCH64, "not an x86-64");
    expect_refusal(file.header.e_phentsize = 1, "not an x86-64");
    expect_refusal(file.header.e_type = ET_DYN, "-static");
    expect_refusal(file.header.e_phoff = UINT64_MAX - 8, "cut short");
    expect_refusal(file.header.e_phnum = UINT16_MAX, "cut short");
    expect_refusal(file.header.e_shnum = UINT16_MAX, "cut short");
    expect_refusal(file.header.e_phnum = SEGMENT_ROOM, "too many");
}

static void add_segments_up_to(size_t loaded)
{
    file.header.e_phnum = loaded + 1;
    for (size_t i = SPARE; i <= loaded; i++)
        file.segments[i] = (Elf64_Phdr){PT_LOAD, .p_vaddr = DATA_ADDRESS * i, .p_memsz = 1};
}

static void a_wrong_segment_is_refused(void **state)
{
    (void)state;
    expect_refusal(file.segments[SPARE].p_type = PT_INTERP, "dynamically");
    expect_refusal(file.segments[CODE].p_flags |= PF_W, "writable and executable");
    expect_refusal(file.segments[DATA].p_offset = UINT64_MAX - 7, "cut short");
    expect_refusal(file.segments[DATA].p_filesz = UINT64_MAX, "cut short");
    expect_refusal(file.segments[DATA].p_memsz = 15, "impossible");
    expect_refusal(file.segments[DATA].p_memsz = -(uint64_t)DATA_ADDRESS, "impossible");
    expect_refusal(file.segments[DATA].p_vaddr = UINT64_MAX - 15, "impossible");
    expect_refusal(file.segments[DATA].p_vaddr = DATA_ADDRESS - 1, "share a page");
    expect_refusal(file.segments[DATA].p_vaddr = GUEST_PROGRAM, "out of order");
    expect_refusal(file.segments[CODE].p_vaddr = GUEST_PROGRAM - 1, "outside the addresses");
    expect_refusal(file.segments[DATA].p_vaddr = GUEST_PROGRAM_END - 98, "outside the addresses");
    expect_refusal(file.segments[DATA].p_vaddr = GUEST_RUNTIME, "outside the addresses");
    expect_refusal(add_segments_up_to(ELF_MAX_SEGMENTS + 1), "too many");
    add_segments_up_to(ELF_MAX_SEGMENTS);
    assert_null(check_first(sizeof file));
}

static void a_wrong_note_is_refused(void **state)
{
    (void)state;
    expect_refusal(file.segments[NOTES].p_type = PT_NULL, "not a SURE image");
    expect_refusal(file.segments[NOTES].p_filesz--, "not a SURE image");
    expect_refusal(file.note_name[0] = 'P', "not a SURE image");
    expect_refusal(file.note_header.n_type++, "not a SURE image");
    expect_refusal(file.note_header.n_namesz = UINT32_MAX, "not a SURE image");
    expect_refusal(file.note_header.n_descsz = UINT32_MAX, "not a SURE image");
    expect_refusal(file.foreign_header.n_descsz = UINT32_MAX, "not a SURE image");
    expect_refusal(file.note.abi_version++, "another version");
    expect_refusal(file.note_header.n_descsz = 4, "entry points");
    expect_refusal(file.note.entry = CODE_ADDRESS - 1, "entry points");
    expect_refusal(file.note.entry = DATA_ADDRESS, "entry points");
    expect_refusal(file.note.syscall_entry = CODE_ADDRESS + 16, "entry points");
}

static void random_damage_is_refused_or_harmless(void **state)
{
    (void)state;
    const size_t front = offsetof(struct file, segments[SPARE + 1]);
    const size_t back = sizeof file - offsetof(struct file, foreign_header);
    const unsigned rounds = 100000;
    uint64_t random = 1;
    unsigned refused = 0;
    for (unsigned round = 0; round < rounds; round++) {
        make_file();
        for (unsigned hits = 1 + round % 4; hits; hits--) {
            size_t at = next_random(&random) % (front + back);
            ((char *)&file)[at < front ? at : sizeof file - 1 - (at - front)] =
                (char)(next_random(&random) >> 32);
        }
        refused += check_first(sizeof file) != NULL;
    }
    assert_in_range(refused, rounds / 10, rounds - rounds / 10);
}

static const char *read_path(const char *path)
{
    struct elf elf;
    const char *fault = elf_read_function(&elf, path);
    elf_free(&elf);
    return fault;
}

static void only_a_regular_file_of_bounded_size_is_read(void **state)
{
    (void)state;
    char path[32];
    int fd = memfd_create("image", MFD_CLOEXEC);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    expect_fault(read_path(path), "not an ELF", "an empty file");
    make_file();
    assert_int_equal(write(fd, &file, sizeof file), sizeof file);
    assert_null(read_path(path));
    assert_int_equal(ftruncate(fd, SURE_GIB + 1), 0);
    expect_fault(read_path(path), "larger than", "a huge file");
    close(fd);
    expect_fault(read_path(path), strerror(ENOENT), "no file");
    expect_fault(read_path("/"), "not a regular file", "a folder");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sound_image_is_accepted),
        cmocka_unit_test(a_file_cut_anywhere_is_refused),
        cmocka_unit_test(a_huge_segment_of_notes_is_not_searched),
        cmocka_unit_test(a_wrong_header_is_refused),
        cmocka_unit_test(a_wrong_segment_is_refused),
        cmocka_unit_test(a_wrong_note_is_refused),
        cmocka_unit_test(random_damage_is_refused_or_harmless),
        cmocka_unit_test(only_a_regular_file_of_bounded_size_is_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
