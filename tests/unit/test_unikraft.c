#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "abi/unikraft.h"
#include "node/backend/unikraft.h"

#define MULTIBOOT_MAGIC 0x1badb002U

/* The shape of a Multiboot image, with nothing in it to run. */
static struct image {
    Elf32_Ehdr header;
    uint32_t multiboot[3];
    Elf32_Phdr segment;
    struct unikraft_stamp stamp;
    Elf32_Shdr section;
} image;

static int make_image(void **state)
{
    (void)state;
    image = (struct image){
        .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS32},
                   .e_machine = EM_386,
                   .e_phoff = offsetof(struct image, segment),
                   .e_phentsize = sizeof image.segment,
                   .e_phnum = 1,
                   .e_shoff = offsetof(struct image, section),
                   .e_shentsize = sizeof image.section,
                   .e_shnum = 1},
        .multiboot = {MULTIBOOT_MAGIC, 3, -(MULTIBOOT_MAGIC + 3)},
        .segment = {.p_type = PT_LOAD,
                    .p_offset = offsetof(struct image, stamp),
                    .p_filesz = sizeof image.stamp,
                    .p_paddr = SURE_MIB,
                    .p_memsz = 100 * SURE_MIB},
        .stamp = UNIKRAFT_STAMP,
    };
    return 0;
}

/* On a copy of just that size, so that the sanitizer sees a read past its end. */
static const char *check_first(size_t size)
{
    struct elf file = {.bytes = malloc(size ? size : 1), .size = size};
    memcpy(file.bytes, &image, size);
    uint64_t loaded_size;
    const char *fault = unikraft_check(&file, &loaded_size);
    elf_free(&file);
    return fault;
}

static void assert_says(const char *fault, const char *words)
{
    if (!fault || !strstr(fault, words))
        fail_msg("expected \"%s\", got \"%s\"", words, fault ? fault : "no fault");
}

static void assert_refused(const char *words)
{
    assert_says(check_first(sizeof image), words);
    make_image(NULL);
}

static void an_image_is_taken_only_when_whole(void **state)
{
    (void)state;
    assert_null(check_first(sizeof image));
    for (size_t size = 0; size < sizeof image; size++)
        assert_says(check_first(size), size < SELFMAG ? "not an ELF" : "cut short");
}

static void offsets_past_the_end_are_refused(void **state)
{
    (void)state;
    image.header.e_phoff = UINT32_MAX;
    assert_refused("cut short");
    image.segment.p_filesz = UINT32_MAX;
    assert_refused("cut short");
    image.header.e_shoff = image.header.e_shnum = image.segment.p_filesz = 0;
    assert_says(check_first(offsetof(struct image, stamp.pool_size)), "cut short");
}

static void other_programs_are_refused(void **state)
{
    (void)state;
    image.header.e_ident[0] = '#';
    assert_refused("not an ELF");
    image.header.e_ident[EI_CLASS] = ELFCLASS64;
    assert_refused("not a Unikraft image");
    image.header.e_machine = EM_ARM;
    assert_refused("not a Unikraft image");
    image.multiboot[2]++;
    assert_refused("Multiboot");
    image.stamp.magic[1]++;
    assert_refused("not linked with lib-sure");
}

static void another_build_of_lib_sure_is_refused(void **state)
{
    (void)state;
    image.stamp.abi_version++;
    assert_refused("another version");
    image.stamp.pool_size *= 2;
    assert_refused("SURE_POOL_GIB");
    image.stamp.max_links++;
    assert_refused("SURE_MAX_LINKS");
    image.stamp.cell_size *= 2;
    assert_refused("another layout");
}

static const char *load(struct unikraft *unikraft, uint64_t memory)
{
    char path[32], *env[] = {"A=b c,d", "EMPTY="};
    struct app_function functions[] = {
        {.name = "front"},
        {.name = "back", .image = path, .memory = memory, .env = env, .env_count = 2},
    };
    struct app app = {.name = "shop", .functions = functions, .function_count = 2};
    int file = memfd_create("image", 0);
    assert_int_equal(write(file, &image, sizeof image), sizeof image);
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    const char *fault = unikraft_load(unikraft, &app, &functions[1]);
    close(file);
    return fault;
}

static void it_boots_a_copy_with_its_names_and_environment(void **state)
{
    (void)state;
    static const char strings[] = "shop\0front\0back\0A=b c,d\0EMPTY=";
    struct unikraft unikraft;
    struct unikraft_arguments arguments;
    char bytes[2 * sizeof image];
    assert_null(load(&unikraft, 128 * SURE_MIB));

    assert_int_equal(pread(unikraft.files[UNIKRAFT_KERNEL], bytes, sizeof bytes, 0), sizeof image);
    assert_memory_equal(bytes, &image, sizeof image);
    assert_int_equal(pread(unikraft.files[UNIKRAFT_ARGUMENTS], bytes, sizeof bytes, 0),
                     sizeof arguments + sizeof strings);
    memcpy(&arguments, bytes, sizeof arguments);
    assert_int_equal(arguments.name_count, 3);
    assert_int_equal(arguments.env_count, 2);
    assert_memory_equal(bytes + sizeof arguments, strings, sizeof strings);
}

static void its_ram_holds_the_image_and_its_memory_up_to_a_limit(void **state)
{
    (void)state;
    struct unikraft unikraft;
    assert_null(load(&unikraft, 128 * SURE_MIB));
    assert_true(unikraft.memory_mib > 101 + 128 + CONFIG_SURE_COPIED_QUOTA_MIB);
    assert_says(load(&unikraft, 3 * SURE_GIB), "lower its `memory`");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(an_image_is_taken_only_when_whole, make_image),
        cmocka_unit_test_setup(offsets_past_the_end_are_refused, make_image),
        cmocka_unit_test_setup(other_programs_are_refused, make_image),
        cmocka_unit_test_setup(another_build_of_lib_sure_is_refused, make_image),
        cmocka_unit_test_setup(it_boots_a_copy_with_its_names_and_environment, make_image),
        cmocka_unit_test_setup(its_ram_holds_the_image_and_its_memory_up_to_a_limit, make_image),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
