/* sure new */
#include "app/files.h"
#include "app/language.h"
#include "app/name.h"
#include "app/text.h"
#include "cli/command.h"
#include "host/host.h"

#include <errno.h>
#include <fts.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define NAME_MARK "@NAME@"

static const char *language_name = "c";

/* Copies a file, with the app's name in place of each mark. */
static bool fill_in(const char *template, const char *path, const char *name)
{
    FILE *from = fopen(template, "re"), *to = from ? fopen(path, "wxe") : NULL;
    char *line = NULL;
    for (size_t room = 0; to && getline(&line, &room, from) > 0;) {
        const char *rest = line;
        for (const char *mark; (mark = strstr(rest, NAME_MARK)); rest = mark + strlen(NAME_MARK))
            fprintf(to, "%.*s%s", (int)(mark - rest), rest, name);
        fputs(rest, to);
    }
    free(line);
    bool copied = to && !ferror(from) && !ferror(to);
    if (from)
        fclose(from);
    return to && !fclose(to) && copied;
}

static bool copy_template(char *template, const char *name)
{
    FTS *walk = fts_open((char *[]){template, NULL}, FTS_LOGICAL, NULL);
    bool ok = walk || text_complain("cannot read %s: %s", template, strerror(errno));
    for (const FTSENT *entry; ok && (entry = fts_read(walk));) {
        char *path = host_format("%s%s", name, entry->fts_path + strlen(template));
        if (entry->fts_errno)
            ok = text_complain("cannot read %s: %s; install SURE again", entry->fts_path,
                               strerror(entry->fts_errno));
        else if (entry->fts_info == FTS_F ? !fill_in(entry->fts_path, path, name)
                                          : files_make_folder(path, 0777) < 0)
            ok = text_complain("cannot write %s: %s", path, strerror(errno));
        free(path);
    }
    if (walk)
        fts_close(walk);
    return ok;
}

static bool create_app(const char *name, const struct language *language)
{
    if (mkdir(name, 0777))
        return text_complain("cannot create ./%s: %s; choose another name or place", name,
                             strerror(errno));
    char *template = language_file(language, "template");
    bool ok = copy_template(template, name) &&
              (!language->finish_template || language->finish_template(name));
    free(template);
    if (!ok)
        files_remove_folder(name);
    return ok;
}

static int run(struct words operands)
{
    const char *name = operands.items[0];
    const struct language *language = language_named(language_name);
    if (!language) {
        char *known = language_list_names();
        text_complain("the language " TEXT_QUOTED " is not supported; choose one of %s",
                      language_name, known);
        free(known);
        return COMMAND_EXIT_USAGE;
    }
    if (!name_check(&name_of_app, "app", name))
        return COMMAND_EXIT_USAGE;
    if (!create_app(name, language))
        return EXIT_FAILURE;
    printf("Created ./%s. Serve it with: sure up %s\n", name, name);
    return EXIT_SUCCESS;
}

static const struct command_option options[] = {
    {"lang", "LANGUAGE", "the language of its function: c (default), cpp, rust or python",
     .text = &language_name},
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
