#include "image/arguments.h"

#include "abi/guest.h"
#include "host/host.h"

#include <string.h>

#define ROOM (GUEST_INFO - GUEST_ARGUMENTS)

_Static_assert(SURE_MAX_ENV + (SURE_MAX_TARGETS + 1UL) * (2 * SURE_MAX_NAME + 10) + SURE_PAGE <
                   ROOM,
               "the largest manifest's arguments fit");

struct writer {
    char *bytes;
    uint64_t *word;
    size_t size;
};

static void add_string(struct writer *writer, const char *text)
{
    size_t size = strlen(text) + 1;
    *writer->word++ = GUEST_ARGUMENTS + writer->size;
    memcpy(writer->bytes + writer->size, text, size);
    writer->size += size;
}

static uint64_t program_headers_address(const struct elf *image)
{
    uint64_t offset = image->header.e_phoff;
    for (const Elf64_Phdr *s = image->segments; s < image->segments + image->segment_count; s++)
        if (offset - s->p_offset < s->p_filesz)
            return s->p_vaddr + offset - s->p_offset;
    return 0;
}

char *arguments_create(const struct elf *image, const struct app *app,
                       const struct app_function *function, size_t *size)
{
    const Elf64_auxv_t auxiliaries[] = {
        {AT_PHDR, {program_headers_address(image)}},
        {AT_PHENT, {sizeof(Elf64_Phdr)}},
        {AT_PHNUM, {image->header.e_phnum}},
        {AT_PAGESZ, {SURE_PAGE}},
        {AT_SECURE, {0}},
        {AT_RANDOM, {GUEST_INFO + offsetof(struct sure_info, random)}},
        {AT_NULL, {0}},
    };
    size_t argc = 1 + app_target_count(app);
    size_t words = 1 + argc + 1 + function->env_count + 1;
    char *bytes = host_calloc(1, ROOM);
    struct writer writer = {bytes, (uint64_t *)bytes,
                            words * sizeof(uint64_t) + sizeof auxiliaries};

    *writer.word++ = argc;
    add_string(&writer, app->name);
    for (size_t i = 0; i < app_target_count(app); i++)
        add_string(&writer, app_target_name(app, i));
    *writer.word++ = 0;
    for (size_t i = 0; i < function->env_count; i++)
        add_string(&writer, function->env[i]);
    *writer.word++ = 0;
    memcpy(writer.word, auxiliaries, sizeof auxiliaries);

    *size = writer.size;
    return bytes;
}
