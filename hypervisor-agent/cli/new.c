/* sure new */
#include "app/files.h"
#include "app/manifest.h"
#include "app/name.h"
#include "app/text.h"
#include "cli/command.h"
#include "host/host.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MANIFEST_TEMPLATE     \
    "app: %s\n"               \
    "functions:\n"            \
    "  hello:\n"              \
    "    source: [hello.c]\n" \
    "    route: /\n"

static const char source[] = "#include <sure.h>\n"
                             "\n"
                             "/* Runs once per request, and returns the reply. */\n"
                             "sure_msg *sure_handle(sure_msg *request)\n"
                             "{\n"
                             "    const char *name = sure_query(request, \"name\");\n"
                             "    return sure_printf(\"Hello, %s!\\n\", name ? name : \"world\");\n"
                             "}\n";

static const char *language = "c";

static bool write_file(const char *folder, const char *name, const char *text)
{
    char *path = host_format("%s/%s", folder, name);
    FILE *file = fopen(path, "wxe");
    bool written = file && fputs(text, file) >= 0;
    bool ok = (file && !fclose(file) && written) ||
              text_complain("cannot write %s: %s", path, strerror(errno));
    free(path);
    return ok;
}

static bool create_app(const char *name)
{
    if (mkdir(name, 0777))
        return text_complain("cannot create ./%s: %s; choose another name or place", name,
                             strerror(errno));
    char *manifest = host_format(MANIFEST_TEMPLATE, name);
    bool ok = write_file(name, MANIFEST_FILE, manifest) && write_file(name, "hello.c", source);
    free(manifest);
    if (!ok)
        files_remove_folder(name);
    return ok;
}

static int run(struct words operands)
{
    const char *name = operands.items[0];
    if (strcasecmp(language, "c") != 0) {
        text_complain("the language " TEXT_QUOTED " is not supported yet; use --lang c", language);
        return COMMAND_EXIT_USAGE;
    }
    if (!name_check(&name_of_app, "app", name))
        return COMMAND_EXIT_USAGE;
    if (!create_app(name))
        return EXIT_FAILURE;
    printf("Created ./%s. Serve it with: sure up %s\n", name, name);
    return EXIT_SUCCESS;
}

static const struct command_option options[] = {
    {"lang", "LANGUAGE", "the language of its function: c (default)", .text = &language},
    {0},
};

const struct command command_new = {
    .name = "new",
    .operands = "NAME",
    .summary = "Create a working app in ./NAME",
    .min_operands = 1,
    .max_operands = 1,
    .options = options,
    .run = run,
};
