#include "node/backend/unikraft.h"

#include "abi/unikraft.h"
#include "app/files.h"
#include "host/clock.h"
#include "host/host.h"
#include "node/backend/qemu_machine.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MULTIBOOT_MAGIC 0x1badb002
#define MULTIBOOT_SEARCH 8192
#define NOT_MULTIBOOT "it is not a Unikraft image for QEMU on x86-64, with the Multiboot protocol"
#define CUT_SHORT "it is cut short"

/* Unikraft maps only the RAM below 4 GiB, of which QEMU's machine has this much. */
#define MAX_RAM (3 * SURE_GIB)
/* For the firmware, and Unikraft's own stacks and tables. */
#define SPARE_RAM (8 * SURE_MIB)

static const struct unikraft_stamp own_stamp = UNIKRAFT_STAMP;

static bool has_multiboot_header(const struct elf *image)
{
    uint32_t words[3];
    for (size_t at = 0; at + sizeof words <= sure_min(image->size, MULTIBOOT_SEARCH); at += 4) {
        memcpy(words, image->bytes + at, sizeof words);
        if (words[0] == MULTIBOOT_MAGIC && words[0] + words[1] + words[2] == 0)
            return true;
    }
    return false;
}

/* Unikraft's build puts 32-bit headers before its 64-bit program, as Multiboot demands. */
static const char *check_headers(const struct elf *image, uint64_t *size)
{
    Elf32_Ehdr header;
    if (image->size < SELFMAG || memcmp(image->bytes, ELFMAG, SELFMAG) != 0)
        return "it is not an ELF file";
    if (image->size < sizeof header)
        return CUT_SHORT;
    memcpy(&header, image->bytes, sizeof header);
    if (header.e_ident[EI_CLASS] != ELFCLASS32 || header.e_machine != EM_386 ||
        header.e_phentsize != sizeof(Elf32_Phdr))
        return NOT_MULTIBOOT;
    if (!elf_holds(image, header.e_phoff, header.e_phnum * sizeof(Elf32_Phdr)) ||
        !elf_holds(image, header.e_shoff, (uint64_t)header.e_shnum * header.e_shentsize))
        return CUT_SHORT;

    *size = 0;
    for (size_t i = 0; i < header.e_phnum; i++) {
        Elf32_Phdr segment;
        memcpy(&segment, image->bytes + header.e_phoff + i * sizeof segment, sizeof segment);
        if (segment.p_filesz && !elf_holds(image, segment.p_offset, segment.p_filesz))
            return CUT_SHORT;
        uint64_t end = (uint64_t)segment.p_paddr + segment.p_memsz;
        if (segment.p_type == PT_LOAD && end > *size)
            *size = end;
    }
    return has_multiboot_header(image) ? NULL : NOT_MULTIBOOT;
}

static const char *check_stamp(const struct elf *image)
{
    struct unikraft_stamp stamp;
    const char *found = memmem(image->bytes, image->size, own_stamp.magic, sizeof stamp.magic);
    if (!found)
        return "it is not a SURE image: it was not linked with lib-sure";
    if (!elf_holds(image, found - image->bytes, sizeof stamp))
        return CUT_SHORT;
    memcpy(&stamp, found, sizeof stamp);
    if (stamp.abi_version != own_stamp.abi_version)
        return "it was built for another version of SURE's ABI; build it again";
    if (stamp.pool_size != own_stamp.pool_size)
        return "its SURE_POOL_GIB is not this node's; build it again with the same";
    if (stamp.max_links != own_stamp.max_links)
        return "its SURE_MAX_LINKS is not this node's; build it again with the same";
    if (memcmp(&stamp, &own_stamp, sizeof stamp) != 0)
        return "it was built for another layout of the pool; build it again";
    return NULL;
}

const char *unikraft_check(const struct elf *image, uint64_t *size)
{
    const char *fault = check_headers(image, size);
    return fault ? fault : check_stamp(image);
}

static bool write_string(int file, const char *text)
{
    return !host_write(file, text, strlen(text) + 1);
}

static bool write_arguments(int file, const struct app *app, const struct app_function *function)
{
    struct unikraft_arguments arguments = {
        .stamp = own_stamp,
        .ticks_per_ms = host_ticks_per_ms(),
        .name_count = 1 + app_target_count(app),
        .env_count = function->env_count,
    };
    bool written = !host_write(file, &arguments, sizeof arguments) && write_string(file, app->name);
    for (size_t i = 0; i < app_target_count(app); i++)
        written = written && write_string(file, app_target_name(app, i));
    for (size_t i = 0; i < function->env_count; i++)
        written = written && write_string(file, function->env[i]);
    return written;
}

static const char *write_files(int *files, const struct elf *image, const struct app *app,
                               const struct app_function *function)
{
    files[UNIKRAFT_KERNEL] = memfd_create("sure-unikraft", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    files[UNIKRAFT_ARGUMENTS] = memfd_create("sure-arguments", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (files[UNIKRAFT_KERNEL] >= 0 && files[UNIKRAFT_ARGUMENTS] >= 0 &&
        !host_write(files[UNIKRAFT_KERNEL], image->bytes, image->size) &&
        write_arguments(files[UNIKRAFT_ARGUMENTS], app, function) &&
        files_seal(files[UNIKRAFT_KERNEL]) == 0 && files_seal(files[UNIKRAFT_ARGUMENTS]) == 0)
        return NULL;
    const char *fault = strerror(errno);
    for (size_t i = 0; i < UNIKRAFT_FILE_COUNT; i++)
        if (files[i] >= 0)
            close(files[i]);
    return fault;
}

const char *unikraft_load(struct unikraft *unikraft, const struct app *app,
                          const struct app_function *function)
{
    struct elf image;
    uint64_t ram = 0;
    const char *fault = elf_read_bytes(&image, function->image);
    if (!fault)
        fault = unikraft_check(&image, &ram);
    ram += function->memory + CONFIG_SURE_COPIED_QUOTA_MIB * SURE_MIB +
           sizeof(struct guest_tables) + SPARE_RAM;
    if (!fault && ram > MAX_RAM)
        fault = "it needs more than the 3 GiB that Unikraft can have here; lower its `memory`";
    if (!fault)
        fault = write_files(unikraft->files, &image, app, function);
    unikraft->memory_mib = fault ? 0 : sure_round_up(ram, SURE_STEP) / SURE_MIB;
    elf_free(&image);
    return fault;
}

void unikraft_add_boot(struct qemu_command *command, const struct unikraft *unikraft, int first_fd)
{
    qemu_add(command, "-m", "%luM", unikraft->memory_mib);
    /* ACPI stays: without it the firmware leaves a memory map that Unikraft 0.17 asserts on. */
    qemu_add(command, "-machine", "smm=off,usb=off,vmport=off");
    qemu_add(command, "-kernel", "/proc/self/fd/%d", first_fd + UNIKRAFT_KERNEL);
    qemu_add(command, "-initrd", "/proc/self/fd/%d", first_fd + UNIKRAFT_ARGUMENTS);
}
