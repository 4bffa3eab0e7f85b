/* sure inspect */
#include "image/inspect.h"

#include "app/build.h"
#include "app/manifest.h"
#include "app/text.h"
#include "cli/command.h"
#include "cli/state.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MOST_PLACES 20

static void print_places(const struct elf *image, uint64_t place)
{
    for (int count = 0; place; place = inspect_find_wrpkru(image, place + 1)) {
        if (++count > MOST_PLACES) {
            puts("  and more");
            return;
        }
        uint64_t offset;
        const char *symbol = inspect_symbol(image, place, &offset);
        printf("  wrpkru at 0x%lx", place);
        if (symbol && text_made_of(symbol, TEXT_LOWER TEXT_UPPER TEXT_DIGITS "_.$"))
            printf(", in %.200s+0x%lx", symbol, offset);
        putchar('\n');
    }
}

static void describe(const char *title, const struct elf *image)
{
    uint64_t code = 0, data = 0;
    for (const Elf64_Phdr *s = image->segments; s < image->segments + image->segment_count; s++)
        *(s->p_flags & PF_X ? &code : &data) += s->p_memsz;
    uint64_t place = inspect_find_wrpkru(image, 0);

    text_print_escaped(stdout, title, strlen(title));
    printf("\n  ABI version %u, %lu KiB of code, %lu KiB of data\n", image->note.abi_version,
           code / SURE_KIB, data / SURE_KIB);
    puts(place ? "  gate: paging only, since its code holds wrpkru" : "  gate: mpk or paging");
    print_places(image, place);
}

static bool inspect_image(const char *title, const char *path)
{
    struct elf image;
    const char *fault = elf_read_function(&image, path);
    if (!fault)
        describe(title, &image);
    elf_free(&image);
    return !fault || text_complain("cannot use %s: %s", path, fault);
}

static bool inspect_app(const char *folder)
{
    struct app app;
    bool ok = manifest_load(&app, folder) && state_build(&app);
    build_let_go();
    for (struct app_function *f = app.functions; ok && f < app.functions + app.function_count; f++)
        if (f->is_unikraft)
            printf("%s\n  a Unikraft image, which keeps its own gate\n", f->name);
        else if (f->image)
            ok = inspect_image(f->name, f->image);
    manifest_free(&app);
    return ok;
}

static int run(struct words operands)
{
    const char *path = operands.count ? operands.items[0] : ".";
    struct stat status;
    bool is_app = !stat(path, &status) && S_ISDIR(status.st_mode);
    return (is_app ? inspect_app(path) : inspect_image(path, path)) ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command command_inspect = {
    .name = "inspect",
    .operands = "[DIR | IMAGE]",
    .summary = "Check images, and say which gate each can have",
    .max_operands = 1,
    .run = run,
};
